#ifndef ATTN_CODEGEN_SOFTMAX_H
#define ATTN_CODEGEN_SOFTMAX_H

#include "Codegen/Emitter.h"
#include "Kernel/KernelOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

#include <numbers>

namespace attn {

/// Tiles that hold only a fill this low may be skipped.
inline constexpr double lowFill = -1000;

/// exp(score - max) for a score that is at most `max`. A score of -inf gives
/// zero, even if `max` is -inf too.
inline Expr softmaxWeight(Emitter &b, const Expr &score, const Expr &max) {
  // Scaling comes second, or scores near -1e30 would lose their differences.
  Expr difference = score - select(equal(max, -INFINITY), 0.0, max);
  return b.make<mlir::math::Exp2Op>(
      (difference * std::numbers::log2e).getValue());
}

/// A score that is `select(unfilled, x, value)` for a very low constant.
struct Fill {
  bool mayCount() const { return unfilled && std::isfinite(value); }
  /// Whether it has a weight in a row whose largest score is `max`.
  Expr counts(const Expr &max) const {
    constexpr double underflow = -110;
    return !(value - max < underflow);
  }

  mlir::Value unfilled;
  double value = 0;
};

inline Fill findFill(kernel::AccumulateOp consumer) {
  auto choice = consumer.getTerm().getDefiningOp<mlir::arith::SelectOp>();
  llvm::APFloat fill(0.0F);
  if (consumer.getCombiner() != kernel::Combiner::Softmax || !choice ||
      !matchPattern(choice.getFalseValue(), mlir::m_ConstantFloat(&fill)) ||
      !(fill.convertToFloat() <= lowFill))
    return {};
  return {choice.getCondition(), fill.convertToFloat()};
}

/// A consumer's term wherever it is not a fill.
inline mlir::Value findUnfilledTerm(kernel::AccumulateOp consumer) {
  mlir::Value term = consumer.getTerm();
  return findFill(consumer).unfilled ? term.getDefiningOp()->getOperand(1)
                                     : term;
}

/// `softmaxWeight` for a score that is computed again, and so may round to a
/// little more than the maximum that was found before.
inline Expr weightAgain(Emitter &b, const Expr &score, const Expr &max) {
  return softmaxWeight(b, select(score > max, max, score), max);
}

} // namespace attn

#endif // ATTN_CODEGEN_SOFTMAX_H
