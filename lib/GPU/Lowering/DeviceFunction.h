#ifndef ATTN_GPU_LOWERING_DEVICEFUNCTION_H
#define ATTN_GPU_LOWERING_DEVICEFUNCTION_H

#include "Codegen/AbiFunction.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace attn::gpu {

/// Fails, with a diagnostic, unless `outlineKernel` can take the launch.
mlir::LogicalResult checkOutlinable(mlir::gpu::LaunchOp launch);

/// A kernel's parameter, as the host has it.
struct KernelParameter {
  mlir::Value value;
  /// If so, `value` points at the map, and all of that is passed.
  bool isTensorMap = false;
};

/// Moves the body of `launch`, which is in `host`, to a new kernel at the end
/// of `module`. `number` is its place there. `messages` lists the checks of the
/// kernels before it, and gains its own.
llvm::SmallVector<KernelParameter>
outlineKernel(AbiFunction &host, mlir::gpu::LaunchOp launch,
              mlir::gpu::GPUModuleOp module, int64_t number, bool startsEarly,
              llvm::SmallVector<mlir::Attribute> &messages);

} // namespace attn::gpu

#endif // ATTN_GPU_LOWERING_DEVICEFUNCTION_H
