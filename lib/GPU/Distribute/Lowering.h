#ifndef ATTN_GPU_DISTRIBUTE_LOWERING_H
#define ATTN_GPU_DISTRIBUTE_LOWERING_H

#include "GPU/Distribute/Places.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

/// Each function emits what one thread does of an op, and leaves the op.
namespace attn::gpu {

void distribute(Emitter &b, Registers &registers, mlir::linalg::GenericOp op);

/// With `startsAtZero`, the result's old contents are not read.
void distribute(Emitter &b, Registers &registers, mlir::linalg::MatmulOp op,
                bool startsAtZero);
void distribute(Emitter &b, Registers &registers, simt::WaitOp op);

void distribute(Emitter &b, simt::CopyBoxOp op);

/// Accesses of `count` adjacent elements in global memory, aligned as a whole.
llvm::SmallVector<mlir::Value> loadRun(const Expr &address, const Expr &guard,
                                       mlir::Type element, int64_t count);
void storeRun(const Expr &address, const Expr &guard,
              llvm::ArrayRef<mlir::Value> elements, bool adds);
/// Starts to copy `bytes` of 16, and fills up with zeros.
void fetchRun(const Expr &to, const Expr &from, const Expr &bytes);

} // namespace attn::gpu

#endif // ATTN_GPU_DISTRIBUTE_LOWERING_H
