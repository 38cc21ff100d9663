#include "Codegen/Backend.h"
#include "GPU/Lowering/Passes.h"
#include "GPU/Machine.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"

namespace attn::gpu {

#define GEN_PASS_DEF_EMITPTX
#define GEN_PASS_DEF_PRINTPTX
#include "Lowering/Passes.h.inc"

namespace {

using mlir::gpu::GPUModuleOp;

/// Loops arrive unrolled, and the driver's assembler optimizes again.
constexpr llvm::StringLiteral pipeline =
    "function(nvvm-intr-range,sroa,early-cse,simplifycfg,"
    "instcombine<no-verify-fixpoint>,infer-address-spaces,"
    "loop-mssa(loop-rotate,licm),early-cse<memssa>,"
    "instcombine<no-verify-fixpoint>,simplifycfg,adce)";

/// Makes pointers to shared memory 32 bits wide. LLVM's own switch for that is
/// a flag of the whole process, which others in it may rely on.
struct ShortPointers : llvm::TargetMachine {
  static void enable(llvm::TargetMachine &target) {
    const_cast<llvm::DataLayout &>(target.*&ShortPointers::DL) =
        llvm::DataLayout(
            target.getTargetTriple().computeDataLayout("shortptr"));
  }
};

/// Assembly may be a warp's joint instruction, which no pass may duplicate into
/// the arms of a branch.
void markConvergent(llvm::Function &kernel) {
  kernel.setConvergent();
  for (llvm::Instruction &instruction : llvm::instructions(kernel))
    if (auto *call = llvm::dyn_cast<llvm::CallInst>(&instruction);
        call && call->isInlineAsm()) {
      call->setConvergent();
      call->setDoesNotThrow();
    }
}

llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
generatePTX(GPUModuleOp kernels, llvm::StringRef architecture) {
  llvm::Expected<Machine> machine = Machine::get(architecture);
  if (!machine)
    return machine.takeError();
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Fast;
  llvm::Triple triple("nvptx64-nvidia-cuda");
  auto target = createBackend(triple, machine->ptxTarget,
                              "+ptx" + std::to_string(machine->ptxVersion),
                              options, llvm::CodeGenOptLevel::Default);
  if (!target)
    return target.takeError();
  ShortPointers::enable(**target);

  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  llvm::DataLayout layout = (*target)->createDataLayout();
  kernels->setAttr(mlir::LLVM::LLVMDialect::getDataLayoutAttrName(),
                   mlir::StringAttr::get(kernels.getContext(),
                                         layout.getStringRepresentation()));
  std::unique_ptr<llvm::Module> module =
      mlir::translateModuleToLLVMIR(kernels, context, "attn");
  if (!module)
    return llvm::createStringError("cannot translate the kernels to LLVM IR");
  module->setTargetTriple(triple);
  for (llvm::Function &function : *module) {
    if (!function.isDeclaration())
      markConvergent(function);
    else if (!function.isIntrinsic())
      return llvm::createStringError("a GPU kernel cannot call " +
                                     function.getName());
  }
  if (llvm::Error error = runLLVMPasses(*module, **target, pipeline))
    return error;
  return emitCode(*module, **target, llvm::CodeGenFileType::AssemblyFile);
}

struct EmitPTXPass : impl::EmitPTXBase<EmitPTXPass> {
  using Base::Base;

  void runOnOperation() override {
    mlir::ModuleOp module = getOperation();
    mlir::Builder b(module);
    for (auto kernels : llvm::to_vector(module.getOps<GPUModuleOp>())) {
      auto ptx = generatePTX(kernels, gpu);
      if (!ptx) {
        mlir::emitError(module.getLoc(), llvm::toString(ptx.takeError()));
        return signalPassFailure();
      }
      module->setAttr(ptxName, b.getStringAttr((*ptx)->getBuffer()));
      llvm::SmallVector<llvm::StringRef> entries;
      for (auto kernel : kernels.getOps<mlir::LLVM::LLVMFuncOp>())
        entries.push_back(kernel.getName());
      module->setAttr(entriesName, b.getStrArrayAttr(entries));
      kernels.erase();
    }
  }
};

struct PrintPTXPass : impl::PrintPTXBase<PrintPTXPass> {
  void runOnOperation() override {
    auto ptx = getOperation()->getAttrOfType<mlir::StringAttr>(ptxName);
    if (!ptx) {
      mlir::emitError(getOperation().getLoc(),
                      "there is no PTX; run attn-gpu-to-ptx first");
      return signalPassFailure();
    }
    llvm::outs() << ptx.getValue();
  }
};

} // namespace
} // namespace attn::gpu
