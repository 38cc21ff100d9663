#ifndef ATTN_SIMULATOR_LEXER_H
#define ATTN_SIMULATOR_LEXER_H

#include "Runtime/Fail.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <vector>

namespace attn::sim {

/// A cursor over PTX's tokens. A word includes its dots, as in "ld.global.b32".
class Lexer {
public:
  explicit Lexer(std::string_view text) {
    for (int line = 1; !text.empty();) {
      size_t size = 1;
      if (text.starts_with("//")) {
        size = std::min(text.find('\n'), text.size());
      } else if (static_cast<unsigned char>(text[0]) > ' ') {
        size = std::max<size_t>(measureWord(text), 1);
        tokens.push_back({text.substr(0, size), line});
      }
      line += text[0] == '\n';
      text.remove_prefix(size);
    }
  }

  /// Empty at the end.
  std::string_view peek(size_t ahead = 0) const {
    return position + ahead < tokens.size() ? tokens[position + ahead].text
                                            : "";
  }

  std::string_view next() {
    if (position == tokens.size())
      reject("the text ends too soon");
    return tokens[position++].text;
  }

  bool accept(std::string_view token) {
    bool found = peek() == token;
    position += found;
    return found;
  }

  void expect(std::string_view token) {
    if (!accept(token))
      reject(fmt::format("expected '{}' but found '{}'", token, peek()));
  }

  bool atNumber() const {
    return peek() == "-" || (!peek().empty() && std::isdigit(peek()[0]));
  }

  /// An integer, or the bits of a float such as 0f3F800000.
  uint64_t nextNumber() {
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

  void skipLine() {
    for (int line = getLine(); !peek().empty() && getLine() == line;)
      ++position;
  }

  void skipPast(std::string_view token) {
    while (next() != token) {
    }
  }

  int getLine() const {
    return tokens.empty() ? 1
                          : tokens[std::min(position, tokens.size() - 1)].line;
  }

  /// The text from token `begin` to the next semicolon, on one line.
  std::string quote(size_t begin) const {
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

  [[noreturn]] void reject(std::string_view why) const {
    fail("the simulator cannot read line {} of the PTX: {}", getLine(), why);
  }

  size_t position = 0;

private:
  static size_t measureWord(std::string_view text) {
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

  struct Token {
    std::string_view text;
    int line;
  };
  std::vector<Token> tokens;
};

} // namespace attn::sim

#endif // ATTN_SIMULATOR_LEXER_H
