#ifndef ATTN_CODEGEN_GENERIC_H
#define ATTN_CODEGEN_GENERIC_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

/// Builds a `linalg.generic` body first, since that is what finds its operands.
namespace attn {

/// An op with no operands and an empty block, in which `b` is left.
mlir::linalg::GenericOp beginGeneric(mlir::ImplicitLocOpBuilder &b);

/// `maps` are those of the inputs and then of the outputs. A loop that some
/// output lacks is a reduction.
void finishGeneric(mlir::linalg::GenericOp op, mlir::ValueRange inputs,
                   mlir::ValueRange outputs,
                   llvm::ArrayRef<mlir::AffineMap> maps);

} // namespace attn

#endif // ATTN_CODEGEN_GENERIC_H
