#ifndef ATTN_ANALYSIS_CONTRACTION_H
#define ATTN_ANALYSIS_CONTRACTION_H

#include "Graph/GraphOps.h"

namespace attn::graph {

/// An einsum or a reduce, seen the same way.
struct Contraction {
  /// Empty unless `value` sums or takes a maximum over something.
  static std::optional<Contraction> of(mlir::Value value);

  bool isIn(unsigned label, unsigned operand) const;
  /// The result's labels that only this one of two operands has.
  llvm::SmallVector<unsigned> getOwnLabels(unsigned operand) const;
  bool isPair() const { return operands.size() == 2; }
  /// Whether it pairs each row of one operand with each of the other.
  bool isTwoSided() const {
    return isPair() && !getOwnLabels(0).empty() && !getOwnLabels(1).empty();
  }
  const SizeExpr &sizeOf(unsigned label) const {
    return space.labels[label].size;
  }
  /// Whether the op asks to be made tile by tile, or to be stored.
  std::optional<bool> getVirtualHint() const;

  mlir::Value result;
  llvm::SmallVector<mlir::Value, 2> operands;
  IndexSpace space;
  llvm::SmallVector<unsigned> summed;
  Reduction kind = Reduction::Sum;
};

/// Empty unless `op` is an einsum or a rearrange.
std::optional<IndexSpace> getIndexSpace(mlir::Operation *op);

/// The read of a map that takes each element of a tensor exactly once.
bool isPermutation(ExtractOp read);

/// The tensors of which `tensor` takes each element once, at a position that
/// follows from that element's own.
llvm::SmallVector<mlir::Value> getElementwiseSources(mlir::Value tensor);

} // namespace attn::graph

#endif // ATTN_ANALYSIS_CONTRACTION_H
