#ifndef ATTN_FUSION_RANGES_H
#define ATTN_FUSION_RANGES_H

#include "Graph/GraphOps.h"

namespace attn::fusion {

/// Symbolic bounds on the integers of one expression. A subscript that they
/// prove in range needs neither a guard nor a check.
class Ranges {
public:
  /// `shape` holds the extents of the expression's indices.
  explicit Ranges(llvm::ArrayRef<Size> shape) : shape(shape) {}

  bool isAtLeastZero(mlir::Value value);
  bool isBelow(mlir::Value value, const Size &limit);

private:
  /// Inclusive bounds, each of which may be unknown.
  struct Range {
    std::optional<Size> low, high;
    bool isAtLeastZero() const { return low && low->isNeverNegative(); }
    bool isKnownSize() const { return isAtLeastZero() && low == high; }
  };
  Range get(mlir::Value value);
  Range compute(mlir::Value value);

  llvm::ArrayRef<Size> shape;
  llvm::DenseMap<mlir::Value, Range> known;
};

} // namespace attn::fusion

#endif // ATTN_FUSION_RANGES_H
