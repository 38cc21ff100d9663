#ifndef ATTN_COMPILER_PIPELINE_H
#define ATTN_COMPILER_PIPELINE_H

#include "FrontEnd/FrontEnd.h"

namespace attn {

/// From fused kernels to outlined tasks. `cpu` is empty for the host, and
/// `tiles` lists sizes to force.
void addTilePasses(mlir::OpPassManager &passes, llvm::StringRef cpu,
                   llvm::ArrayRef<std::string> tiles);
void addLoweringPasses(mlir::OpPassManager &passes, bool survey);

/// The same for a GPU of the architecture `gpu`. They leave the host's code in
/// the LLVM dialect, and the PTX in an attribute of the module.
void addGPUTilePasses(mlir::OpPassManager &passes, llvm::StringRef gpu,
                      llvm::ArrayRef<std::string> tiles);
void addGPULoweringPasses(mlir::OpPassManager &passes, llvm::StringRef gpu);

/// Adds every dialect that the compiler reads or makes.
void registerDialects(mlir::DialectRegistry &registry);

/// Makes the passes and pipelines available by name. `--attn-cpu-pipeline` and
/// `--attn-gpu-pipeline` start from a spec, and `--attn-gpu-lower-launches`
/// from a function of `gpu.launch` ops.
void registerPasses();

} // namespace attn

#endif // ATTN_COMPILER_PIPELINE_H
