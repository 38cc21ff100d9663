// Which elements a maximum comes from. Ties share its derivative equally.

#ifndef ATTN_AUTODIFF_MAXIMA_H
#define ATTN_AUTODIFF_MAXIMA_H

#include "Autodiff/Writer.h"

namespace attn::autodiff {

/// The two directions of the derivative of a `reduce max`.
class Maximum {
public:
  Maximum(OpWriter &writer, graph::ReduceOp op);
  mlir::Value pullBack(mlir::Value gradient, llvm::StringRef prefix);
  mlir::Value pushForward(mlir::Value tangent, llvm::StringRef prefix);

private:
  Formula reaches(mlir::Value least) const;
  mlir::Value count(const Formula &test);
  mlir::Value findThreshold();
  Formula share(mlir::Value amount) const;

  OpWriter &writer;
  mutable graph::ReduceOp op;
  OpAxes domain;
  mlir::Value wins, ties;
};

/// The same for a `scan max`. It is constant along runs that each start where
/// it rises, so sums within those runs take linear time.
class RunningMaximum {
public:
  RunningMaximum(OpWriter &writer, graph::ScanOp op);
  mlir::Value pullBack(mlir::Value gradient, llvm::StringRef prefix);
  mlir::Value pushForward(mlir::Value tangent, llvm::StringRef prefix);

private:
  /// The element at a higher or lower index in the same segment, or zero.
  Formula readNeighbour(mlir::Value tensor, bool higher) const;

  OpWriter &writer;
  mutable graph::ScanOp op;
  OpAxes domain;
  mlir::Value wins, runs, ties;
};

} // namespace attn::autodiff

#endif // ATTN_AUTODIFF_MAXIMA_H
