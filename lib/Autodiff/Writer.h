#ifndef ATTN_AUTODIFF_WRITER_H
#define ATTN_AUTODIFF_WRITER_H

#include "Analysis/Analysis.h"
#include "Simplify/Refusal.h"

namespace attn::autodiff {

using graph::Formula;

/// The axes of an op, each with a letter and a size.
struct OpAxes {
  /// Takes the letters of the op that makes `tensor`, if it has any.
  static OpAxes of(mlir::Value tensor);
  /// The domain without some of its axes.
  OpAxes without(llvm::ArrayRef<int64_t> axes) const {
    return {graph::dropAxes(labels, axes), graph::dropAxes(shape, axes)};
  }
  /// The indices along the other axes.
  llvm::SmallVector<Formula>
  indicesWithout(llvm::ArrayRef<int64_t> axes) const {
    return graph::dropAxes(graph::allIndices(shape.size()), axes);
  }
  std::string spell(llvm::ArrayRef<int64_t> axes) const;

  std::string labels;
  graph::Shape shape;
};

/// Adds ops to a graph, and keeps the analysis of its values up to date.
///
/// An excluded element of a derivative is a zero that stays one even when it is
/// multiplied by NaN. That is what keeps garbage behind a mask out of
/// gradients, and what lets their sweeps skip the same tiles.
class OpWriter {
public:
  /// Writes in front of the graph's return. A derivative is named `prefix`
  /// and its tensor's name.
  OpWriter(graph::GraphOp graph, llvm::StringRef prefix);

  /// Names the next ops after `origin`, and gives them its location.
  OpWriter &name(mlir::Value origin, llvm::StringRef suffix = "",
                 llvm::StringRef before = "");
  /// The same for ops that make up the derivative of `origin`.
  OpWriter &towards(mlir::Value origin, llvm::StringRef suffix = "") {
    return name(origin, suffix, prefix);
  }
  void setInsertionPoint(mlir::Operation *op) { builder.setInsertionPoint(op); }

  mlir::Value map(const OpAxes &domain, const Formula &body);
  /// A map that is computed once, rather than wherever it is read.
  mlir::Value store(const OpAxes &domain, const Formula &body);
  mlir::Value mask(const OpAxes &domain, mlir::Value input,
                   const Formula &predicate);
  mlir::Value sum(const OpAxes &domain, mlir::Value input,
                  llvm::ArrayRef<int64_t> axes);
  /// The transpose of `read`: gives each element of its tensor the sum of the
  /// `terms` at the indices that read it.
  mlir::Value sumInto(OpAxes domain, mlir::Value terms, const Formula &read);
  /// `isVirtual` says how to compile it, if it sums over anything.
  mlir::Value einsum(const graph::IndexSpace &space, mlir::ValueRange operands,
                     bool isVirtual);
  mlir::Value rearrange(const graph::IndexSpace &space, mlir::Value input);
  mlir::Value scatter(const OpAxes &domain, mlir::Value source,
                      llvm::ArrayRef<SizeExpr> shape,
                      llvm::ArrayRef<Formula> position);
  mlir::Value runningSum(graph::ScanOp like, mlir::Value input, bool reverse,
                         mlir::Value segments, bool exclusive = false);
  mlir::Value slice(const OpAxes &domain, mlir::Value input, int64_t axis,
                    const SizeExpr &start, const SizeExpr &length);
  mlir::Value pad(const OpAxes &domain, mlir::Value input, int64_t axis,
                  const SizeExpr &before, const SizeExpr &after, bool excludes);
  /// Writes where `like` does, into a copy of `target`.
  mlir::Value update(graph::UpdateOp like, mlir::Value target,
                     mlir::Value source);
  /// A copy of `op` whose first operands are others.
  mlir::Value repeat(mlir::Operation *op, mlir::ValueRange operands);
  mlir::Operation *clone(mlir::Operation &op, mlir::IRMapping &mapping);

  /// Whether some elements of `tensor` may be excluded or faulty.
  bool mayBeAbsent(mlir::Value tensor) const {
    return analysis.mayBeExcluded(tensor) || analysis.mayBeFaulty(tensor);
  }
  /// Whether `tensor` is too large to store.
  bool isMatrix(mlir::Value tensor) const;
  /// Excludes the elements of `derivative` that `tensor` lacks.
  mlir::Value restrictTo(mlir::Value tensor, mlir::Value derivative);
  /// A read that gives zero for an excluded element.
  Formula orZero(const Formula &read) const;

  graph::Analysis analysis;

private:
  graph::GraphBuilder ops() { return {builder, loc}; }
  /// Refuses a formula with too many terms.
  Formula checked(const Formula &formula) const;
  mlir::Value take(graph::GraphBuilder::Result result,
                   llvm::StringRef hint = "");
  mlir::Value map(const OpAxes &domain, const Formula &body,
                  llvm::StringRef hint);

  mlir::OpBuilder builder;
  mlir::Location loc;
  llvm::StringRef prefix;
};

inline bool isFloat(mlir::Value tensor) {
  return graph::typeOf(tensor).getComputeType().isF32();
}

} // namespace attn::autodiff

#endif // ATTN_AUTODIFF_WRITER_H
