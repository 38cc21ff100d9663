#include "Compiler/Pipeline.h"

#include "CPU/Passes.h"
#include "Codegen/Passes.h"
#include "Fusion/Passes.h"
#include "Simplify/Passes.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace attn {

void addGraphPasses(OpPassManager &passes) {
  passes.addPass(graph::createInlinePass());
  passes.addPass(graph::createOrderContractionsPass());
  passes.addPass(graph::createSimplifyPass());
}

void addTilePasses(OpPassManager &passes, StringRef cpu,
                   ArrayRef<std::string> tiles) {
  OpPassManager &kernels = passes.nest<func::FuncOp>();
  kernels.addPass(createCanonicalizerPass());
  kernels.addPass(createCSEPass());
  kernels.addPass(cpu::createChooseTiles({cpu.str(), llvm::to_vector(tiles)}));
}

void addLoweringPasses(OpPassManager &passes, bool survey) {
  OpPassManager &kernels = passes.nest<func::FuncOp>();
  kernels.addPass(cpu::createTileKernels({survey}));
  kernels.addPass(createPlanWorkspace());
  kernels.addPass(cpu::createVectorize());
  kernels.addPass(cpu::createExpandMath());
  kernels.addPass(createCSEPass());
  passes.addPass(cpu::createOutlineTasks());
  passes.addPass(cpu::createConvertToLLVM());
}

namespace {

struct PipelineOptions : PassPipelineOptions<PipelineOptions> {
  Option<std::string> cpu{*this, "cpu",
                          llvm::cl::desc("An LLVM processor name")};
  Option<std::string> floatType{*this, "float", llvm::cl::init("f32"),
                                llvm::cl::desc("The type of float tensors")};
  ListOption<std::string> sizes{
      *this, "sizes", llvm::cl::desc("Sizes to make constant, such as D=64")};
  Option<int64_t> rows{*this, "rows", llvm::cl::init(0),
                       llvm::cl::desc("How many rows a sweep has, if few")};
};

} // namespace

void registerPipelines() {
  PassPipelineRegistration<PipelineOptions>(
      "attn-cpu-pipeline", "Lower a spec all the way to the LLVM dialect",
      [](OpPassManager &passes, const PipelineOptions &options) {
        fusion::SpecializeOptions facts;
        facts.floatType = options.floatType;
        facts.sizes = {options.sizes.begin(), options.sizes.end()};
        facts.rows = options.rows;
        addGraphPasses(passes);
        passes.addPass(fusion::createSpecialize(facts));
        passes.addPass(fusion::createFuse());
        addTilePasses(passes, options.cpu, {});
        addLoweringPasses(passes, /*survey=*/false);
      });
}

} // namespace attn
