#include "Compiler/Pipeline.h"

#include "CPU/Passes.h"
#include "Codegen/Passes.h"
#include "Fusion/Passes.h"
#include "GPU/Passes.h"
#include "JIT/Passes.h"
#include "SIMT/SIMTOps.h"
#include "Tiling/Passes.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace attn {

void addTilePasses(OpPassManager &passes, StringRef cpu,
                   ArrayRef<std::string> tiles) {
  OpPassManager &kernels = passes.nest<func::FuncOp>();
  kernels.addPass(createCanonicalizerPass());
  kernels.addPass(createCSEPass());
  kernels.addPass(fusion::createMergeSweeps());
  kernels.addPass(createCSEPass());
  addTilingPasses(kernels);
  kernels.addPass(cpu::createChooseTiles({cpu.str(), llvm::to_vector(tiles)}));
}

void addLoweringPasses(OpPassManager &passes, bool survey) {
  // A survey tells kernels apart by their places.
  if (!survey)
    passes.addPass(cpu::createOutlineEqualKernels());
  OpPassManager &kernels = passes.nest<func::FuncOp>();
  kernels.addPass(tiling::createSplitColumns());
  kernels.addPass(cpu::createScaleRows());
  kernels.addPass(cpu::createShareBlocks({survey}));
  kernels.addPass(cpu::createFlattenAddresses());
  kernels.addPass(cpu::createWalkTiles());
  kernels.addPass(cpu::createPrefetch());
  kernels.addPass(cpu::createUpdatePanels());
  kernels.addPass(cpu::createClassifyTiles());
  kernels.addPass(cpu::createBlockProducts());
  kernels.addPass(createPlanWorkspace());
  kernels.addPass(cpu::createVectorize());
  kernels.addPass(cpu::createExpandMath());
  kernels.addPass(createCSEPass());
  passes.addPass(cpu::createOutlineTasks());
  passes.addPass(cpu::createOutlineMicroKernels());
}

void addGPUTilePasses(OpPassManager &passes, StringRef gpu,
                      ArrayRef<std::string> tiles) {
  OpPassManager &kernels = passes.nest<func::FuncOp>();
  kernels.addPass(gpu::createReadScalars());
  kernels.addPass(createCanonicalizerPass());
  kernels.addPass(createCSEPass());
  kernels.addPass(fusion::createMergeSweeps({/*sameRows=*/true}));
  kernels.addPass(createCSEPass());
  kernels.addPass(gpu::createPrepare());
  kernels.addPass(createCSEPass());
  addTilingPasses(kernels);
  kernels.addPass(gpu::createPackOperands());
  kernels.addPass(createCSEPass());
  kernels.addPass(gpu::createChooseTiles({gpu.str(), llvm::to_vector(tiles)}));
}

static void addLaunchPasses(OpPassManager &passes, StringRef gpu) {
  OpPassManager &functions = passes.nest<func::FuncOp>();
  functions.addPass(createPlanWorkspace({ATTN_GPU_WORKSPACE_ALIGNMENT}));
  functions.addPass(gpu::createExpandMath());
  // This also drops dead code, whose operands would become parameters.
  functions.addPass(createCSEPass());
  passes.addPass(gpu::createOutlineKernels({gpu.str()}));
  passes.addNestedPass<mlir::gpu::GPUModuleOp>(gpu::createConvertToNVVM());
  passes.addPass(gpu::createEmitPTX({gpu.str()}));
  passes.addPass(cpu::createConvertToLLVM());
}

void addGPULoweringPasses(OpPassManager &passes, StringRef gpu) {
  OpPassManager &kernels = passes.nest<func::FuncOp>();
  kernels.addPass(tiling::createSplitColumns());
  kernels.addPass(gpu::createListLiveTiles());
  kernels.addPass(gpu::createSchedule());
  kernels.addPass(gpu::createMoveToHost());
  kernels.addPass(createCSEPass());
  kernels.addPass(gpu::createDistribute());
  addLaunchPasses(passes, gpu);
}

namespace {

struct CPUOptions : SpecOptions {
  Option<std::string> cpu{*this, "cpu",
                          llvm::cl::desc("An LLVM processor name")};
};

struct GPUOptions : SpecOptions {
  Option<std::string> gpu{*this, "gpu", llvm::cl::init("sm_80"),
                          llvm::cl::desc("The architecture")};
  ListOption<std::string> tiles{
      *this, "tiles", llvm::cl::desc("Tile sizes to force, such as rows:64")};
  ListOption<std::string> unaligned{
      *this, "unaligned", llvm::cl::desc("Tensors whose rows are not aligned")};
};

} // namespace

void registerDialects(DialectRegistry &registry) {
  registerFrontEndDialects(registry);
  registry
      .insert<cpu::CPUDialect, LLVM::LLVMDialect, mlir::gpu::GPUDialect,
              NVVM::NVVMDialect, simt::SIMTDialect, vector::VectorDialect>();
  registerGPUDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
}

void registerPasses() {
  registerFrontEndPasses();
  registerCodegenPasses();
  cpu::registerCPUPasses();
  gpu::registerGPUPasses();
  jit::registerJITPasses();
  registerCanonicalizerPass();
  registerCSEPass();
  PassPipelineRegistration<CPUOptions>(
      "attn-cpu-pipeline", "Lower a spec all the way to the LLVM dialect",
      [](OpPassManager &passes, const CPUOptions &options) {
        addFusionPasses(passes, options);
        addTilePasses(passes, options.cpu, {});
        addLoweringPasses(passes, /*survey=*/false);
        passes.addPass(cpu::createConvertToLLVM());
      });
  PassPipelineRegistration<GPUOptions>(
      "attn-gpu-pipeline", "Lower a spec all the way to PTX and host code",
      [](OpPassManager &passes, const GPUOptions &options) {
        addFusionPasses(passes, options, /*forGPU=*/true, options.unaligned);
        addGPUTilePasses(passes, options.gpu, options.tiles);
        addGPULoweringPasses(passes, options.gpu);
      });
  PassPipelineRegistration<GPUOptions>(
      "attn-gpu-lower-launches", "Lower gpu.launch ops to PTX and host code",
      [](OpPassManager &passes, const GPUOptions &options) {
        passes.addNestedPass<func::FuncOp>(gpu::createMoveToHost());
        addLaunchPasses(passes, options.gpu);
      });
}

} // namespace attn
