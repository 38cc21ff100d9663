// Scalar expressions. MLIR's lexer knows neither `<=` nor `1e-8`, so both are
// read from the source, which ends in a null, and their tokens then skipped.

#include "Graph/Operators.h"
#include "Graph/Parser.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SaveAndRestore.h"

#include <cmath>

using namespace mlir;

namespace attn::graph {

using Kind = Formula::Kind;

static const char *peek(AsmParser &parser) {
  return parser.getCurrentLocation().getPointer();
}

/// Skips the tokens of an operator or a number that ends at `end`.
static ParseResult skipTo(AsmParser &parser, const char *end) {
  while (peek(parser) < end) {
    StringRef word;
    double number;
    APInt integer;
    if (succeeded(parser.parseOptionalKeyword(&word)) ||
        succeeded(parser.parseOptionalPlus()) ||
        succeeded(parser.parseOptionalMinus()) ||
        succeeded(parser.parseOptionalStar()) ||
        succeeded(parser.parseOptionalSlash()) ||
        succeeded(parser.parseOptionalLess()) ||
        succeeded(parser.parseOptionalGreater()) ||
        succeeded(parser.parseOptionalEqual()) ||
        parser.parseOptionalInteger(integer).has_value())
      continue;
    if (parser.parseFloat(number))
      return failure();
  }
  return success();
}

namespace {

class ExpressionParser {
public:
  using Result = FailureOr<Formula>;

  ExpressionParser(OpAsmParser &parser, const Scope &scope, StringRef pattern)
      : parser(parser), scope(scope), pattern(pattern) {}

  /// Takes in the operators that bind at least as tightly as `loosest`.
  Result parse(Precedence loosest = Precedence::If);
  Result parseAtom();

private:
  Location here() {
    return parser.getEncodedSourceLoc(parser.getCurrentLocation());
  }
  ParseResult append(Formula::Contents &parent,
                     Precedence loosest = Precedence::If);
  const Operator *peekInfix();
  Result parsePrefixed();
  Result parsePrimary();
  Result parseNumber();
  Result parseRead();
  Result parseName(Location loc, StringRef name);

  OpAsmParser &parser;
  const Scope &scope;
  StringRef pattern;
  unsigned depth = 0, size = 0;
};

} // namespace

using Result = ExpressionParser::Result;

ParseResult ExpressionParser::append(Formula::Contents &parent,
                                     Precedence loosest) {
  Result operand = parse(loosest);
  if (failed(operand))
    return failure();
  parent.operands.push_back(std::move(*operand));
  return success();
}

const Operator *ExpressionParser::peekInfix() {
  const char *next = peek(parser);
  for (const Operator &op : getOperators())
    if (op.isInfix() && startsWith(next, op.spelling) &&
        !(llvm::isAlpha(*next) && continuesName(next[op.spelling.size()])))
      return &op;
  return nullptr;
}

Result ExpressionParser::parse(Precedence loosest) {
  llvm::SaveAndRestore nested(depth, depth + 1);
  if (depth > maxNesting)
    return emitError(here()) << "the expression nests past the limit of "
                             << maxNesting << " levels";
  if (++size > maxExpressionSize)
    return emitError(here())
           << "the expression is past the limit of " << maxExpressionSize
           << " terms; split it into several ops";

  Result left = parsePrefixed();
  for (bool compared = false; succeeded(left);) {
    const Operator *op = peekInfix();
    if (!op && loosest != Precedence::Sign && *peek(parser) == '=')
      return emitError(here()) << "equality is written '=='";
    if (Location loc = here(); succeeded(parser.parseOptionalKeyword("if")))
      return emitError(loc) << explainForeign("a if c else b");
    if (!op || op->precedence < loosest)
      break;
    if (std::exchange(compared, op->isComparison()) && compared)
      return emitError(here()) << "comparisons do not chain; join them with "
                                  "'and'";
    Formula::Contents call{Kind::Apply, here(), op->spelling.str(), {*left}};
    if (skipTo(parser, peek(parser) + op->spelling.size()) ||
        append(call, tighter(op->precedence)))
      return failure();
    left = Formula(std::move(call));
  }
  return left;
}

Result ExpressionParser::parseAtom() {
  Location loc = here();
  Result atom = parse(Precedence::Sign);
  if (const Operator *op = succeeded(atom) ? peekInfix() : nullptr)
    return emitError(loc) << "an expression with '" << op->spelling
                          << "' needs parentheses around it";
  return atom;
}

static Formula literalAt(LocationAttr loc, Formula::Number number) {
  return Formula({.kind = Kind::Literal, .loc = loc, .number = number});
}

Result ExpressionParser::parsePrefixed() {
  Formula::Contents call{Kind::Apply, here()};
  if (succeeded(parser.parseOptionalKeyword("if"))) {
    call.name = "if";
    if (append(call) || parser.parseKeyword("then") || append(call) ||
        parser.parseKeyword("else") || append(call))
      return failure();
    return Formula(call);
  }
  if (succeeded(parser.parseOptionalKeyword("not"))) {
    call.name = "not";
    return append(call, Precedence::Not) ? Result() : Formula(call);
  }
  if (failed(parser.parseOptionalMinus()))
    return parsePrimary();

  call.name = "-";
  if (append(call, Precedence::Sign))
    return failure();
  const Formula::Contents &operand = call.operands.front().getContents();
  if (operand.kind != Kind::Literal)
    return Formula(call);
  auto negate = [](auto value) -> Formula::Number {
    return -std::common_type_t<decltype(value), int64_t>(value);
  };
  return literalAt(call.loc, std::visit(negate, operand.number));
}

Result ExpressionParser::parseNumber() {
  Location loc = here();
  const char *start = peek(parser), *end = start;
  bool isHex = startsWith(start, "0x");
  while (continuesName(*end) || (!isHex && (*end == '+' || *end == '-') &&
                                 llvm::toLower(end[-1]) == 'e'))
    ++end;
  StringRef text(start, end - start);

  int64_t integer;
  double real;
  Formula::Number number;
  if (!text.drop_front(isHex ? 2 : 0).getAsInteger(isHex ? 16 : 10, integer))
    number = integer;
  else if (llvm::all_of(text, llvm::isDigit))
    return emitError(loc) << "this integer does not fit in 64 bits";
  else if (!isHex && llvm::isDigit(text.rtrim('.').back()) &&
           !text.getAsDouble(real, /*AllowInexact=*/true))
    number = real;
  else
    return emitError(loc) << "'" << text << "' is not a number in range";
  if (skipTo(parser, end))
    return failure();
  return literalAt(loc, number);
}

Result ExpressionParser::parseRead() {
  Formula::Contents read{Kind::Tensor, here()};
  if (parseValue(parser, scope, read.tensor))
    return failure();
  if (*peek(parser) != '[')
    return Formula(read);
  read.kind = Kind::Element;
  auto parseSubscript = [&]() -> ParseResult {
    if (failed(parser.parseOptionalEllipsis()))
      return append(read);
    read.operands.push_back(Formula({Kind::Ellipsis, read.loc}));
    return success();
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square,
                                     parseSubscript))
    return failure();
  return Formula(read);
}

Result ExpressionParser::parseName(Location loc, StringRef name) {
  if (name == "true" || name == "false")
    return literalAt(loc, name == "true");
  if (name == "inf")
    return literalAt(loc, HUGE_VAL);
  if (name.size() == 1 && pattern.contains(name))
    return Formula({Kind::Letter, loc, name.str()});
  if (auto found = scope.sizes.find(name); found != scope.sizes.end())
    return Formula({.kind = Kind::Size, .loc = loc, .size = found->second});

  auto known = llvm::to_vector(llvm::make_first_range(scope.sizes));
  for (char letter : llvm::make_filter_range(pattern, llvm::isAlpha))
    known.push_back({letter});
  std::string value = "%" + name.str();
  return emitError(loc) << "unknown index or size '" << name << "'"
                        << (scope.values.contains(value)
                                ? "; did you mean '" + value + "'?"
                                : suggest(name, known));
}

Result ExpressionParser::parsePrimary() {
  Location loc = here();
  if (llvm::isDigit(*peek(parser)))
    return parseNumber();
  if (*peek(parser) == '%')
    return parseRead();
  if (succeeded(parser.parseOptionalLParen())) {
    Result inner = parse();
    return failed(inner) || parser.parseRParen() ? Result() : std::move(inner);
  }

  StringRef name;
  if (failed(parser.parseOptionalKeyword(&name)))
    return emitError(loc) << "expected an expression";
  if (failed(parser.parseOptionalLParen()))
    return parseName(loc, name);
  Formula::Contents call{name == "size" ? Kind::Size : Kind::Apply, loc,
                         name.str()};
  ParseResult inside =
      call.kind == Kind::Size
          ? parseSize(parser, call.size, &scope.sizes)
          : parser.parseCommaSeparatedList([&] { return append(call); });
  return inside || parser.parseRParen() ? Result() : Formula(call);
}

FailureOr<Formula> parseAtom(OpAsmParser &parser, const Scope &scope,
                             StringRef pattern) {
  return ExpressionParser(parser, scope, pattern).parseAtom();
}

ParseResult parseSubscripts(OpAsmParser &parser, const Scope &scope,
                            StringRef pattern,
                            std::vector<Formula> &subscripts) {
  ExpressionParser expressions(parser, scope, pattern);
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
    Result subscript = expressions.parse();
    if (succeeded(subscript))
      subscripts.push_back(std::move(*subscript));
    return ParseResult(LogicalResult(subscript));
  });
}

ParseResult parseGraphName(AsmParser &parser, StringAttr &name) {
  return failure(expectStart(parser, '@', "the name of a graph, such as @f") ||
                 parser.parseSymbolName(name));
}

ParseResult parseValueName(OpAsmParser &parser,
                           OpAsmParser::UnresolvedOperand &name) {
  return failure(expectStart(parser, '%', "the name of a value, such as %x") ||
                 parser.parseOperand(name, /*allowResultNumber=*/false));
}

ParseResult parseValue(OpAsmParser &parser, const Scope &scope, Value &value) {
  OpAsmParser::UnresolvedOperand use;
  if (parseValueName(parser, use))
    return failure();
  value = scope.values.lookup(use.name);
  if (value)
    return success();

  InFlightDiagnostic error = parser.emitError(use.location)
                             << "unknown value " << use.name;
  if (scope.values.contains(use.name.split('-').first))
    return error << "; a name may contain '-', so put spaces around a minus";
  auto known = llvm::to_vector_of<std::string>(scope.values.keys());
  llvm::sort(known);
  return error << suggest(use.name, known);
}

} // namespace attn::graph
