#ifndef ATTN_GRAPH_PRINTER_H
#define ATTN_GRAPH_PRINTER_H

#include "mlir/IR/BuiltinAttributeInterfaces.h"
#include "mlir/IR/ValueRange.h"

namespace attn::graph {

/// Prints expressions so that they parse back to the same ops.
struct ExpressionPrinter {
  /// `(t <= q)`. A literal goes without parentheses if `allowBare`.
  void printRegion(mlir::Region &region, bool allowBare = false);
  /// `%x[b, t + 1]`, or `%x` if the subscripts are the indices in order.
  void printRead(mlir::Value tensor, mlir::ValueRange subscripts);
  /// `[b, t + 1]`.
  void printSubscripts(mlir::ValueRange subscripts);

  llvm::raw_ostream &os;
  /// The letters of the indices.
  llvm::StringRef labels;
  /// With their sigils.
  const llvm::DenseMap<mlir::Value, std::string> &names;
};

std::string spellLiteral(mlir::TypedAttr literal);

} // namespace attn::graph

#endif // ATTN_GRAPH_PRINTER_H
