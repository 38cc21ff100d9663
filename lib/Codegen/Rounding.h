// Back ends fuse a product into a sum in some places and not in others. Code
// that must give the same bits in each place therefore rounds its products.

#ifndef ATTN_CODEGEN_ROUNDING_H
#define ATTN_CODEGEN_ROUNDING_H

#include "Codegen/Emitter.h"
#include "Kernel/AxisInfo.h"

namespace attn {

/// Fused or not, adding zero just rounds a product. It also loses the sign of a
/// zero, which only a quotient would show.
inline Expr rounded(const Expr &product) { return product + 0.0; }
/// The product that `rounded` made `value` from, or else `value`.
mlir::Value lookThroughRounding(mlir::Value value);

bool usesOrderedDot(const kernel::AxisInfo &axes, mlir::Value value);

/// The values of a kernel that must have the same bits wherever they are made:
/// the operands of ordered dots, the matrices stored from them, whatever is
/// compared or has its maximum kept, and the pointwise code behind those.
llvm::SetVector<mlir::Value> findRepeatable(const kernel::AxisInfo &axes);

/// Rounds the products among those values, in each kernel of a function. With
/// ordered dots it follows them through memory too, since the other half of a
/// training pair may compute in place what this one stores.
void roundRepeatableProducts(mlir::Operation *function);

} // namespace attn

#endif // ATTN_CODEGEN_ROUNDING_H
