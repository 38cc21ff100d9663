#ifndef ATTN_CPU_LOWERING_CONVERTTOLLVM_H
#define ATTN_CPU_LOWERING_CONVERTTOLLVM_H

#include "mlir/IR/BuiltinOps.h"

namespace attn::cpu {

/// What `attn-cpu-to-llvm` does. It loads no dialect, so threads may convert
/// several modules of one context at once.
mlir::LogicalResult convertToLLVM(mlir::ModuleOp module);

} // namespace attn::cpu

#endif // ATTN_CPU_LOWERING_CONVERTTOLLVM_H
