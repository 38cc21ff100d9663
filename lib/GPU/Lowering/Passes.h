#ifndef ATTN_GPU_LOWERING_PASSES_H
#define ATTN_GPU_LOWERING_PASSES_H

#include "Codegen/Passes.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::gpu {
class GPUModuleOp;
} // namespace mlir::gpu

namespace attn::gpu {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "Lowering/Passes.h.inc"

/// The module attributes that `attn-gpu-to-ptx` leaves: the text, and the names
/// of its entries in the order of their numbers.
inline constexpr llvm::StringLiteral ptxName = "kernel.ptx",
                                     entriesName = "kernel.entries";

} // namespace attn::gpu

#endif // ATTN_GPU_LOWERING_PASSES_H
