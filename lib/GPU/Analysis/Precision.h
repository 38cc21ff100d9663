#ifndef ATTN_GPU_ANALYSIS_PRECISION_H
#define ATTN_GPU_ANALYSIS_PRECISION_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace attn::gpu {

/// A precision says how closely sums of products follow f32. It is the number
/// of bf16 pieces that an operand is cut into: 1 matches bf16, and 2 f16.
inline constexpr int64_t fullPrecision = 3;
/// The function's attribute that holds it, once it is chosen.
inline constexpr llvm::StringLiteral precisionName = "kernel.precision";

/// That of the finest operand of any product, unless all the results are
/// coarser. So a 16-bit bias does not make f32 attention coarse, nor an f32
/// scale make bf16 attention slow. It is never coarser than all the inputs.
int64_t choosePrecision(mlir::func::FuncOp function);

/// That of the function that holds `op`.
int64_t getPrecision(mlir::Operation *op);

/// That of a dot, which has its function's unless it states a type.
int64_t getPrecision(mlir::Operation *dot, mlir::TypeAttr stated);

} // namespace attn::gpu

#endif // ATTN_GPU_ANALYSIS_PRECISION_H
