#ifndef ATTN_CODEGEN_SOFTMAX_H
#define ATTN_CODEGEN_SOFTMAX_H

#include "Codegen/Emitter.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

namespace attn {

/// exp(score - max) for a score that is at most `max`. A score of -inf gives
/// zero, even if `max` is -inf too.
inline Expr softmaxWeight(Emitter &b, const Expr &score, const Expr &max) {
  // Scaling comes second, or scores near -1e30 would lose their differences.
  Expr difference = score - select(equal(max, -INFINITY), 0.0, max);
  return b.make<mlir::math::Exp2Op>(
      (difference * std::numbers::log2e).getValue());
}

} // namespace attn

#endif // ATTN_CODEGEN_SOFTMAX_H
