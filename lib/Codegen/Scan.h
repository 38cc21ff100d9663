#ifndef ATTN_CODEGEN_SCAN_H
#define ATTN_CODEGEN_SCAN_H

#include "Codegen/Evaluator.h"

namespace attn {

/// The arithmetic of a `kernel.scan`, for whatever loop walks its columns.
class Scan {
public:
  explicit Scan(kernel::ScanOp op) : op(op) {}

  /// A long running sum in f32 would lose its small terms, so it is f64.
  mlir::Type getStateType();
  Expr getIdentity();
  /// The column that comes at `step` of the walk.
  Expr getIndex(const Expr &step, const Expr &length) {
    return op.getReverse() ? length - 1 - step : step;
  }
  Expr combine(const Expr &a, const Expr &b) {
    return sums() ? a + b : max(a, b);
  }
  /// The term in the column of `at`, as a state.
  Expr getTerm(Evaluator &at);
  /// Tells `at` the op's result in its column.
  void setResult(Evaluator &at, Expr state);
  /// Tells `at` the op's result in its column, and gives the next state.
  Expr advance(Evaluator &at, Expr state);

private:
  bool sums() { return op.getCombiner() == kernel::Combiner::Sum; }

  kernel::ScanOp op;
};

} // namespace attn

#endif // ATTN_CODEGEN_SCAN_H
