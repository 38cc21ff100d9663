#ifndef ATTN_GPU_PACKOPERANDS_H
#define ATTN_GPU_PACKOPERANDS_H

#include "Kernel/KernelOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

/// Puts operands in memory as the 16-bit pieces that tensor cores take.
namespace attn::gpu {

/// A temporary that only tensor cores read is rounded when it is written.
void storeInPieces(mlir::memref::AllocOp alloc);

} // namespace attn::gpu

#endif // ATTN_GPU_PACKOPERANDS_H
