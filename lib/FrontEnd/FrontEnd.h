// All of the compiler that knows no target: from a spec to fused kernels, and
// on to a tile program in upstream dialects.

#ifndef ATTN_FRONTEND_FRONTEND_H
#define ATTN_FRONTEND_FRONTEND_H

#include "mlir/IR/DialectRegistry.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassOptions.h"

namespace attn {

/// The options of every pipeline that starts from a spec.
struct SpecOptions : mlir::PassPipelineOptions<SpecOptions> {
  Option<std::string> floatType{*this, "float", llvm::cl::init("f32"),
                                llvm::cl::desc("The type of float tensors")};
  ListOption<std::string> sizes{
      *this, "sizes", llvm::cl::desc("Sizes to make constant, such as D=64")};
  Option<int64_t> rows{*this, "rows", llvm::cl::init(0),
                       llvm::cl::desc("How many rows a sweep has, if few")};
};

/// From a spec to one graph with pairwise einsums.
void addGraphPasses(mlir::OpPassManager &passes);

/// From a spec to fused kernels. For a GPU, `unaligned` names the tensors whose
/// rows are not aligned.
void addFusionPasses(mlir::OpPassManager &passes, const SpecOptions &options,
                     bool forGPU = false,
                     llvm::ArrayRef<std::string> unaligned = {});

/// From fused kernels to their tile programs, on each function.
void addTilingPasses(mlir::OpPassManager &functions);

/// `attn-to-linalg`: from a spec to a tile program in upstream dialects.
void addToLinalgPasses(mlir::OpPassManager &passes, const SpecOptions &options);

/// The graph, kernel and tile dialects, and the upstream ones that they lower
/// to.
void registerFrontEndDialects(mlir::DialectRegistry &registry);

/// Makes these passes, `attn-to-tile` and `attn-to-linalg` known by their
/// names.
void registerFrontEndPasses();

} // namespace attn

#endif // ATTN_FRONTEND_FRONTEND_H
