#ifndef ATTN_COMPILER_PIPELINE_H
#define ATTN_COMPILER_PIPELINE_H

#include "mlir/Pass/PassManager.h"

namespace attn {

/// From a graph as it is written to one that is ready to fuse.
void addGraphPasses(mlir::OpPassManager &passes);

/// From fused kernels to the LLVM dialect. `cpu` is empty for the host, and
/// `tiles` lists sizes to force.
void addTilePasses(mlir::OpPassManager &passes, llvm::StringRef cpu,
                   llvm::ArrayRef<std::string> tiles);
void addLoweringPasses(mlir::OpPassManager &passes, bool survey);

/// `--attn-cpu-pipeline`: all of the above, with specialization and fusion.
void registerPipelines();

} // namespace attn

#endif // ATTN_COMPILER_PIPELINE_H
