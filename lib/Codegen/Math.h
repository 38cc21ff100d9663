#ifndef ATTN_CODEGEN_MATH_H
#define ATTN_CODEGEN_MATH_H

#include "Codegen/Emitter.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/PatternMatch.h"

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

} // namespace attn

#endif // ATTN_CODEGEN_MATH_H
