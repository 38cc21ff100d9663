#include "Compiler/Registry.h"

#include "Autodiff/Passes.h"
#include "CPU/Passes.h"
#include "Codegen/Passes.h"
#include "Compiler/Pipeline.h"
#include "Fusion/Passes.h"
#include "GPU/Lowering/Passes.h"
#include "GPU/Passes.h"
#include "JIT/Passes.h"
#include "Simplify/Passes.h"
#include "Tile/TileOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace attn {

void registerDialects(DialectRegistry &registry) {
  registry
      .insert<graph::GraphDialect, kernel::KernelDialect, arith::ArithDialect,
              cf::ControlFlowDialect, func::FuncDialect, linalg::LinalgDialect,
              LLVM::LLVMDialect, math::MathDialect, memref::MemRefDialect,
              scf::SCFDialect, vector::VectorDialect>();
  registry
      .insert<mlir::gpu::GPUDialect, NVVM::NVVMDialect, tile::TileDialect>();
  registerGPUDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
}

void registerPasses() {
  graph::registerSimplifyPasses();
  autodiff::registerAutodiffPasses();
  fusion::registerFusionPasses();
  registerCodegenPasses();
  cpu::registerCPUPasses();
  gpu::registerGPUPasses();
  gpu::registerGPULoweringPasses();
  jit::registerJITPasses();
  registerCanonicalizerPass();
  registerCSEPass();
  registerPipelines();
}

} // namespace attn
