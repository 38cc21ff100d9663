// The pieces of the dialect's parser.

#ifndef ATTN_GRAPH_PARSER_H
#define ATTN_GRAPH_PARSER_H

#include "Graph/Formula.h"
#include "Graph/Limits.h"

#include "mlir/IR/OpImplementation.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

#include <cstring>

namespace attn::graph {

/// The names that the body of a graph can use.
struct Scope {
  NamedSizes sizes;
  /// By their names, with the sigil.
  llvm::StringMap<mlir::Value> values;
};

/// `source` ends in a null.
inline bool startsWith(const char *source, llvm::StringRef text) {
  return std::strncmp(source, text.begin(), text.size()) == 0;
}

inline bool continuesName(char c) {
  return llvm::isAlnum(c) || llvm::StringRef("_$.").contains(c);
}

/// Fails with "expected " and `what` unless the next token starts with `first`.
/// MLIR's own messages speak of SSA operands and symbols.
inline mlir::ParseResult expectStart(mlir::AsmParser &parser, char first,
                                     llvm::StringRef what) {
  llvm::SMLoc loc = parser.getCurrentLocation();
  if (*loc.getPointer() == first)
    return mlir::success();
  return parser.emitError(loc) << "expected " << what;
}

/// `@name`.
mlir::ParseResult parseGraphName(mlir::AsmParser &parser,
                                 mlir::StringAttr &name);

/// `%name`, whether or not it is defined.
mlir::ParseResult parseValueName(mlir::OpAsmParser &parser,
                                 mlir::OpAsmParser::UnresolvedOperand &name);

/// Without `known`, any name is a symbol.
mlir::ParseResult parseSize(mlir::AsmParser &parser, SizeExpr &size,
                            const NamedSizes *known = nullptr);

/// `(l = 64, s = T/64)`.
mlir::ParseResult parseNamedSizes(mlir::AsmParser &parser, NamedSizes &sizes,
                                  const NamedSizes *known = nullptr);

/// `[B, H|1]`. `|1` is allowed only if there are `broadcastAxes` to set.
mlir::ParseResult parseOptionalShape(mlir::AsmParser &parser,
                                     std::optional<Shape> &shape,
                                     int32_t *broadcastAxes = nullptr);

mlir::ParseResult parseElementType(mlir::AsmParser &parser, mlir::Type &type);

/// `%name`.
mlir::ParseResult parseValue(mlir::OpAsmParser &parser, const Scope &scope,
                             mlir::Value &value);

/// An expression that needs no parentheses around it, such as `-1e30`,
/// `%x[b, t]` or `(t <= q)`. Its indices are the letters of `pattern`.
mlir::FailureOr<Formula> parseAtom(mlir::OpAsmParser &parser,
                                   const Scope &scope, llvm::StringRef pattern);

/// `[h, t - q]`.
mlir::ParseResult parseSubscripts(mlir::OpAsmParser &parser, const Scope &scope,
                                  llvm::StringRef pattern,
                                  std::vector<Formula> &subscripts);

/// Builds the op that follows `%a, %b =`. `names` are without their sigils.
mlir::FailureOr<mlir::ValueRange>
parseOp(mlir::OpAsmParser &parser, const Scope &scope, mlir::OpBuilder &builder,
        llvm::ArrayRef<llvm::StringRef> names);

/// Looks ahead to the next brace for symbols of other languages. The lexer
/// would stop at them before any parser could say what to write instead.
mlir::ParseResult refuseForeignSymbols(mlir::AsmParser &parser);

} // namespace attn::graph

#endif // ATTN_GRAPH_PARSER_H
