#include "FrontEnd/FrontEnd.h"

#include "Autodiff/Passes.h"
#include "Fusion/Passes.h"
#include "Kernel/KernelOps.h"
#include "Simplify/Passes.h"
#include "Tiling/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace attn {

void addGraphPasses(OpPassManager &passes) {
  passes.addPass(graph::createInlinePass());
  passes.addPass(graph::createCheckMixedSumsPass());
  passes.addPass(graph::createExpandMaskedWeightsPass());
  passes.addPass(graph::createOrderContractionsPass());
  passes.addPass(graph::createContractTablesPass());
  passes.addPass(graph::createJoinSumsPass());
  passes.addPass(graph::createSimplifyPass());
}

void addFusionPasses(OpPassManager &passes, const SpecOptions &options,
                     bool forGPU, ArrayRef<std::string> unaligned) {
  fusion::SpecializeOptions facts;
  facts.floatType = options.floatType;
  facts.sizes = {options.sizes.begin(), options.sizes.end()};
  facts.rows = options.rows;
  facts.gpu = forGPU;
  facts.unaligned = {unaligned.begin(), unaligned.end()};
  addGraphPasses(passes);
  passes.addPass(fusion::createSpecialize(std::move(facts)));
  passes.addPass(fusion::createFuse());
}

void addTilingPasses(OpPassManager &functions) {
  functions.addPass(tiling::createSkipDeadTiles());
  functions.addPass(tiling::createTileSweeps());
  functions.addPass(createCSEPass());
  functions.addPass(tiling::createGuardProducts());
}

static void addToTilePasses(OpPassManager &passes, const SpecOptions &options) {
  addFusionPasses(passes, options);
  OpPassManager &kernels = passes.nest<func::FuncOp>();
  kernels.addPass(createCanonicalizerPass());
  kernels.addPass(createCSEPass());
  addTilingPasses(kernels);
}

void addToLinalgPasses(OpPassManager &passes, const SpecOptions &options) {
  addToTilePasses(passes, options);
  OpPassManager &kernels = passes.nest<func::FuncOp>();
  kernels.addPass(tiling::createTileToLinalg());
  kernels.addPass(tiling::createExpandAccesses());
  kernels.addPass(createCanonicalizerPass());
  kernels.addPass(createCSEPass());
}

void registerFrontEndDialects(DialectRegistry &registry) {
  registry.insert<graph::GraphDialect, kernel::KernelDialect,
                  arith::ArithDialect, cf::ControlFlowDialect,
                  func::FuncDialect, linalg::LinalgDialect, math::MathDialect,
                  memref::MemRefDialect, scf::SCFDialect, tile::TileDialect>();
}

void registerFrontEndPasses() {
  graph::registerSimplifyPasses();
  autodiff::registerAutodiffPasses();
  fusion::registerFusionPasses();
  tiling::registerTilingPasses();
  PassPipelineRegistration<SpecOptions>(
      "attn-to-tile", "Lower a spec to its tile program", addToTilePasses);
  PassPipelineRegistration<SpecOptions>(
      "attn-to-linalg", "Lower a spec to a tile program in upstream dialects",
      addToLinalgPasses);
}

} // namespace attn
