// What other languages write, and what this one writes instead.

#include "Graph/Names.h"
#include "Graph/Parser.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace attn::graph {

/// Symbols come first, each before any that is a prefix of it.
static constexpr std::pair<StringLiteral, StringLiteral> hints[] = {
    {"!=", "'<>'"},
    {"&&", "'and'"},
    {"||", "'or'"},
    {"&", "'and'"},
    {"!", "'not'"},
    {"~", "'not'"},
    {"**", "'pow(x, y)'"},
    {"^", "'pow(x, y)'"},
    {"% ", "'mod'"},
    {"//", "'div', or 'floordiv(a, b)' in a size; '//' starts a comment"},
    {"'", "'\"'"},
    {";", "as a new line"},
    {"True", "'true'"},
    {"False", "'false'"},
    {"a if c else b", "'if c then a else b'"},
    {"where", "'if c then a else b'"},
    {"maximum", "'max(a, b)'"},
    {"minimum", "'min(a, b)'"},
    {"clamp", "'min(max(x, low), high)'"},
    {"clip", "'min(max(x, low), high)'"},
    {"log2", "'log(x) / log(2)'"},
    {"exp2", "'pow(2, x)'"},
    {"silu", "'x * sigmoid(x)'"},
    {"return", "'attn.return'"},
    {"attn.matmul", "'attn.einsum \"...ik,...kj->...ij\"'"},
    {"attn.transpose", "'attn.rearrange \"...ij->...ji\"'"},
    {"attn.reshape", "'attn.rearrange \"b(hd)->bhd\"'"},
    {"mean", "as a 'sum', divided by the size in an attn.map"},
    {"min", "as the negated 'max' of the negated elements"},
};

std::string explainForeign(StringRef word) {
  for (auto [theirs, ours] : hints)
    if (theirs == word)
      return ("'" + theirs.rtrim() + "' is written " + ours).str();
  return "";
}

/// How many more brackets `text` opens than it closes.
static int64_t countOpened(StringRef text) {
  int64_t opened = 0;
  for (char c : text)
    opened += (c == '(' || c == '[') - (c == ')' || c == ']');
  return opened;
}

ParseResult refuseForeignSymbols(AsmParser &parser) {
  auto refuse = [&](const char *where) {
    return parser.emitError(SMLoc::getFromPointer(where));
  };
  const char *c = parser.getCurrentLocation().getPointer();
  const char *division = nullptr;
  int64_t open = 0;
  // Attribute dictionaries, which may hold such text, start with a brace.
  for (c += *c == '{'; *c && *c != '{' && *c != '}'; ++c) {
    open += countOpened({c, 1});
    if (startsWith(c, "//")) {
      StringRef comment(c, std::strcspn(c, "\r\n"));
      if (!division && open > 0 && countOpened(comment) < 0)
        division = c;
      c = comment.end() - 1;
    } else if (*c == '"') {
      c += std::strcspn(c + 1, "\"\r\n");
      c += c[1] == '"';
    } else if (*c == '.' && llvm::isDigit(c[1]) && !continuesName(c[-1])) {
      return refuse(c) << "a number starts with a digit, as in '0.5'";
    } else if (llvm::isPunct(*c)) {
      for (StringRef theirs : llvm::make_first_range(hints))
        if (startsWith(c, theirs))
          return refuse(c) << explainForeign(theirs);
    }
  }
  // A comment was meant as a division only if the brackets it hid are missed.
  if (division && open > 0)
    return refuse(division) << explainForeign("//");
  return success();
}

} // namespace attn::graph
