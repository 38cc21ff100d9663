#ifndef ATTN_CODEGEN_MATH_H
#define ATTN_CODEGEN_MATH_H

#include "Codegen/Emitter.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/PatternMatch.h"

#include <cfloat>
#include <numbers>

namespace attn {

/// A scalar or a vector like `type`.
mlir::Type withElement(mlir::Type type, mlir::Type element);

/// Looks through a broadcast.
bool matchConstant(mlir::Value value, llvm::APFloat &constant);

/// `x` must not be a literal.
Expr fma(const Expr &x, const Expr &y, const Expr &z);

/// The coefficients start with that of the highest power.
Expr polynomial(const Expr &x, llvm::ArrayRef<double> coefficients);

/// Turns a small whole power into a few products.
mlir::LogicalResult expandPower(mlir::math::PowFOp op,
                                mlir::PatternRewriter &rewriter);

/// Folding may have joined casts, but bf16 only converts to and from f32.
void splitCast(mlir::Operation *op);

/// Tiles that hold only a fill this low may be skipped.
inline constexpr double lowFill = -1000;

/// exp(score - max) for a score that is at most `max`. A score of -inf gives
/// zero, even if `max` is -inf too.
inline Expr softmaxWeight(Emitter &b, const Expr &score, const Expr &max) {
  // Scaling comes second, or scores near -1e30 would lose their differences.
  Expr difference = score - select(equal(max, -INFINITY), 0.0, max);
  return b.make<mlir::math::Exp2Op>(difference * std::numbers::log2e);
}

/// `softmaxWeight` for a score that is computed again, and so may round to a
/// little more than the maximum that was found before.
inline Expr weightAgain(Emitter &b, const Expr &score, const Expr &max) {
  // With a finite base, -inf gives zero and every other score has a weight.
  double lowest = max.getType().isF64() ? -DBL_MAX : -FLT_MAX;
  Expr base = select(equal(max, -INFINITY), lowest, max);
  Expr difference = select(score > base, base, score) - base;
  return b.make<mlir::math::Exp2Op>(difference * std::numbers::log2e);
}

} // namespace attn

#endif // ATTN_CODEGEN_MATH_H
