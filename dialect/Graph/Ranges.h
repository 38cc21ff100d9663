#ifndef ATTN_GRAPH_RANGES_H
#define ATTN_GRAPH_RANGES_H

#include "Graph/GraphOps.h"

namespace attn::graph {

/// Symbolic bounds on the integers of one expression. A subscript that they
/// prove in range needs neither a guard nor a check.
class Ranges {
public:
  /// `shape` holds the extents of the expression's indices. Reads are followed
  /// back through `levels` maps.
  Ranges(mlir::Region &expression, llvm::ArrayRef<SizeExpr> shape,
         int levels = 2)
      : expression(expression), shape(shape), levels(levels) {}

  bool hasBounds(mlir::Value value);
  bool isAtLeastZero(mlir::Value value);
  bool isBelow(mlir::Value value, const SizeExpr &limit);
  /// Whether `read` counts only where a condition has found one of its
  /// subscripts to be at least 0, and below that axis's size.
  static bool isGuarded(ExtractOp read, unsigned axis);
  bool areReadsInRange();

private:
  /// Inclusive bounds, each of which may be unknown.
  struct Range {
    std::optional<SizeExpr> low, high;
    bool isAtLeastZero() const { return low && low->isNeverNegative(); }
    bool isKnownSize() const { return isAtLeastZero() && low == high; }
  };
  Range get(mlir::Value value);
  Range compute(mlir::Value value);
  Range computeRead(ExtractOp read) const;
  Range computeClamp(mlir::Operation *op) const;

  mlir::Region &expression;
  llvm::ArrayRef<SizeExpr> shape;
  int levels;
  llvm::DenseMap<mlir::Value, Range> known;
};

} // namespace attn::graph

#endif // ATTN_GRAPH_RANGES_H
