// Sizes, shapes and element types.

#include "Graph/GraphOps.h"
#include "Graph/Parser.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace attn::graph {
namespace {

struct SizeParser {
  ParseResult parseSum(SizeExpr &sum);
  ParseResult parseProduct(SizeExpr &product);
  ParseResult parseFactor(SizeExpr &size);
  ParseResult parseFunction(SMLoc loc, StringRef name, SizeExpr &size);

  AsmParser &parser;
  const NamedSizes *known;
  unsigned depth = 0;
};

} // namespace

ParseResult SizeParser::parseSum(SizeExpr &sum) {
  if (parseProduct(sum))
    return failure();
  while (true) {
    bool adds = succeeded(parser.parseOptionalPlus());
    if (!adds && failed(parser.parseOptionalMinus()))
      return success();
    SizeExpr term;
    if (parseProduct(term))
      return failure();
    sum = adds ? sum + term : sum - term;
  }
}

ParseResult SizeParser::parseProduct(SizeExpr &product) {
  if (parseFactor(product))
    return failure();
  while (true) {
    bool multiplies = succeeded(parser.parseOptionalStar());
    if (!multiplies && failed(parser.parseOptionalSlash()))
      return success();
    SizeExpr factor;
    if (parseFactor(factor))
      return failure();
    product = multiplies ? product * factor : product / factor;
  }
}

ParseResult SizeParser::parseFunction(SMLoc loc, StringRef name,
                                      SizeExpr &size) {
  const auto *found = llvm::find(SizeExpr::functionNames, name);
  if (found == std::end(SizeExpr::functionNames)) {
    auto known = llvm::to_vector_of<std::string>(
        llvm::drop_begin(SizeExpr::functionNames));
    llvm::sort(known);
    return parser.emitError(loc) << "unknown function of sizes '" << name << "'"
                                 << suggest(name, known);
  }
  auto function =
      static_cast<SizeExpr::Function>(found - SizeExpr::functionNames);

  Shape operands;
  if (parser.parseCommaSeparatedList(
          [&] { return parseSum(operands.emplace_back()); }) ||
      parser.parseRParen())
    return failure();
  size_t arity = function == SizeExpr::Function::CeilLog2 ? 1 : 2;
  if (operands.size() != arity)
    return parser.emitError(loc)
           << "'" << name << "' takes " << countOf(arity, "size", "sizes")
           << ", not " << operands.size();
  size = SizeExpr::apply(function, std::move(operands));
  return success();
}

ParseResult SizeParser::parseFactor(SizeExpr &size) {
  SMLoc loc = parser.getCurrentLocation();
  llvm::SaveAndRestore nested(depth, depth + 1);
  if (depth > maxNesting)
    return parser.emitError(loc)
           << "a size nests past the limit of " << maxNesting << " levels";

  if (succeeded(parser.parseOptionalLParen()))
    return failure(parseSum(size) || parser.parseRParen());
  if (succeeded(parser.parseOptionalMinus())) {
    ParseResult result = parseFactor(size);
    size = size * -1;
    return result;
  }
  if (llvm::isDigit(*loc.getPointer())) {
    int64_t constant = 0;
    ParseResult result = parser.parseInteger(constant);
    size = constant;
    return result;
  }

  StringRef name = SizeExpr::leading;
  if (failed(parser.parseOptionalEllipsis()) &&
      failed(parser.parseOptionalKeyword(&name)))
    return parser.emitError(loc) << "expected a size";
  if (succeeded(parser.parseOptionalLParen()))
    return parseFunction(loc, name, size);
  if (known && !known->contains(name))
    return parser.emitError(loc)
           << "unknown size '" << name << "'"
           << suggest(name, llvm::to_vector(llvm::make_first_range(*known)));
  size = known ? known->find(name)->second : SizeExpr::symbol(name.str());
  return success();
}

ParseResult parseSize(AsmParser &parser, SizeExpr &size,
                      const NamedSizes *known) {
  SMLoc loc = parser.getCurrentLocation();
  if (SizeParser{parser, known}.parseSum(size))
    return failure();
  if (std::optional<std::string> reason = whyNotAnExtent(size))
    return parser.emitError(loc) << *reason;
  return success();
}

ParseResult parseNamedSizes(AsmParser &parser, NamedSizes &sizes,
                            const NamedSizes *known) {
  return parser.parseCommaSeparatedList(
      AsmParser::Delimiter::Paren, [&]() -> ParseResult {
        SMLoc loc = parser.getCurrentLocation();
        StringRef name;
        SizeExpr size;
        if (failed(parser.parseOptionalKeyword(&name)))
          return parser.emitError(loc)
                 << "expected a name and its size, such as 'l = 64'";
        if (parser.parseEqual() || parseSize(parser, size, known))
          return failure();
        if (sizes.contains(name))
          return parser.emitError(loc) << "'" << name << "' is sized twice";
        // Where names are free, a size may build on those before it.
        sizes.emplace(name, known ? size : substitute(size, sizes));
        return success();
      });
}

ParseResult parseOptionalShape(AsmParser &parser, std::optional<Shape> &shape,
                               int32_t *broadcastAxes) {
  if (*parser.getCurrentLocation().getPointer() != '[')
    return success();
  shape.emplace();
  return parser.parseCommaSeparatedList(
      AsmParser::Delimiter::Square, [&]() -> ParseResult {
        if (parseSize(parser, shape->emplace_back()))
          return failure();
        SMLoc loc = parser.getCurrentLocation();
        if (failed(parser.parseOptionalVerticalBar()))
          return success();
        int64_t one = 0;
        if (parser.parseInteger(one))
          return failure();
        if (!broadcastAxes || one != 1)
          return parser.emitError(loc)
                 << "only '|1' may follow a size, and only in an input";
        // A shape this long is refused as a type.
        *broadcastAxes |= 1 << std::min<size_t>(shape->size() - 1, 30);
        return success();
      });
}

ParseResult parseElementType(AsmParser &parser, Type &type) {
  SMLoc loc = parser.getCurrentLocation();
  StringRef name;
  if (succeeded(parser.parseOptionalKeyword(&name)))
    type = getElementType(parser.getContext(), name);
  if (!type)
    return parser.emitError(loc) << "expected an element type: float, real, "
                                    "f32, bf16, f16, bool, i8, u8, i32 or i64";
  return success();
}

} // namespace attn::graph
