#include "Compiler/Registry.h"

#include "CPU/Passes.h"
#include "Codegen/Passes.h"
#include "Compiler/Pipeline.h"
#include "GPU/Lowering/Passes.h"
#include "GPU/Passes.h"
#include "JIT/Passes.h"
#include "SIMT/SIMTOps.h"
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
  gpu::registerGPULoweringPasses();
  jit::registerJITPasses();
  registerCanonicalizerPass();
  registerCSEPass();
  registerPipelines();
}

} // namespace attn
