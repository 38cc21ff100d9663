#include "Simulator/Lexer.h"

#include "Runtime/Fail.h"

#include <algorithm>
#include <cctype>
#include <charconv>

namespace attn::sim {
namespace {

size_t measureWord(std::string_view text) {
  size_t size = 0;
  while (size < text.size()) {
    auto next = static_cast<unsigned char>(text[size]);
    if (std::isalnum(next) || next == '_' || next == '$' || next == '%' ||
        next == '.')
      ++size;
    else if (text.substr(size).starts_with("::"))
      size += 2;
    else
      break;
  }
  return size;
}

size_t measureThrough(std::string_view text, std::string_view end) {
  return std::min(text.find(end, 1), text.size() - end.size()) + end.size();
}

} // namespace

Lexer::Lexer(std::string_view text) {
  for (int line = 1; !text.empty();) {
    size_t size = 1;
    if (text.starts_with("//")) {
      size = measureThrough(text, "\n");
    } else if (text.starts_with("/*")) {
      size = measureThrough(text, "*/");
    } else if (static_cast<unsigned char>(text[0]) > ' ') {
      size = text[0] == '"' ? measureThrough(text, "\"")
                            : std::max<size_t>(measureWord(text), 1);
      tokens.push_back({text.substr(0, size), line});
    }
    line += std::ranges::count(text.substr(0, size), '\n');
    text.remove_prefix(size);
  }
}

std::string_view Lexer::peek(size_t ahead) const {
  return position + ahead < tokens.size() ? tokens[position + ahead].text : "";
}

std::string_view Lexer::next() {
  if (position == tokens.size())
    reject("the text ends too soon");
  return tokens[position++].text;
}

bool Lexer::accept(std::string_view token) {
  bool found = peek() == token;
  position += found;
  return found;
}

void Lexer::expect(std::string_view token) {
  if (!accept(token))
    reject(fmt::format("expected '{}' but found '{}'", token, peek()));
}

bool Lexer::atNumber() const {
  return peek() == "-" || (!peek().empty() && std::isdigit(peek()[0]));
}

uint64_t Lexer::nextNumber() {
  bool negative = accept("-");
  std::string_view digits = peek();
  int base = 10;
  if (digits.size() > 2 && digits[0] == '0' &&
      std::string_view("xXfFdD").find(digits[1]) != std::string_view::npos) {
    base = 16;
    digits.remove_prefix(2);
  }
  if (digits.ends_with('U'))
    digits.remove_suffix(1);
  uint64_t value = 0;
  const char *begin = digits.data(), *end = begin + digits.size();
  auto parsed = std::from_chars(begin, end, value, base);
  if (parsed.ec != std::errc() || parsed.ptr != end)
    reject(fmt::format("expected a number but found '{}'", peek()));
  ++position;
  return negative ? -value : value;
}

void Lexer::skipLine() {
  for (int line = getLine(); !peek().empty() && getLine() == line;)
    ++position;
}

void Lexer::skipPast(std::string_view token) {
  while (next() != token) {
  }
}

int Lexer::getLine() const {
  return tokens.empty() ? 1
                        : tokens[std::min(position, tokens.size() - 1)].line;
}

std::string Lexer::quote(size_t begin) const {
  constexpr size_t longest = 120;
  std::string text;
  for (size_t i = begin; i < tokens.size() && tokens[i].text != ";"; ++i) {
    if (text.size() > longest)
      return text + " ...";
    if (i > begin && tokens[i - 1].text.end() != tokens[i].text.begin())
      text += ' ';
    text += tokens[i].text;
  }
  return text;
}

void Lexer::reject(std::string_view why) const {
  fail("the simulator cannot read line {} of the PTX: {}", getLine(), why);
}

} // namespace attn::sim
