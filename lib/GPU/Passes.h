#ifndef ATTN_GPU_PASSES_H
#define ATTN_GPU_PASSES_H

#include "Codegen/Passes.h"
#include "Runtime/GPU/Architecture.h"
#include "SIMT/SIMTOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace attn::gpu {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "GPU/Passes.h.inc"

inline llvm::Expected<Architecture> getArchitecture(llvm::StringRef name) {
  if (std::optional<Architecture> found = findArchitecture(name))
    return *found;
  return llvm::createStringError(
      "unknown GPU architecture '" + name +
      "'; use sm_80, sm_86 to sm_90, sm_90a, or a later one such as sm_100");
}

/// Marks a loop that `attn-gpu-pack-operands` added, and says how many blocks
/// of a launch must fit on a multiprocessor.
inline constexpr llvm::StringLiteral packsName = "kernel.packs",
                                     minBlocksName = "attn.min_blocks";

/// The module attributes that `attn-gpu-to-ptx` leaves: the text, and the names
/// of its entries in the order of their numbers.
inline constexpr llvm::StringLiteral ptxName = "kernel.ptx",
                                     entriesName = "kernel.entries";

} // namespace attn::gpu

#endif // ATTN_GPU_PASSES_H
