#include "Codegen/Backend.h"
#include "GPU/Passes.h"
#include "Runtime/GPU/GPULimits.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"

namespace attn::gpu {

#define GEN_PASS_DEF_EMITPTX
#define GEN_PASS_DEF_PRINTPTX
#include "GPU/Passes.h.inc"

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

int64_t countParameterBytes(mlir::LLVM::LLVMFuncOp kernel) {
  using mlir::LLVM::LLVMDialect;
  mlir::DataLayout layout;
  uint64_t end = 0;
  for (auto [place, type] : llvm::enumerate(kernel.getArgumentTypes())) {
    auto whole = kernel.getArgAttrOfType<mlir::TypeAttr>(
        place, LLVMDialect::getByValAttrName());
    auto alignment = kernel.getArgAttrOfType<mlir::IntegerAttr>(
        place, LLVMDialect::getAlignAttrName());
    uint64_t bytes = layout.getTypeSize(whole ? whole.getValue() : type);
    end = llvm::alignTo(end, alignment ? alignment.getInt() : bytes) + bytes;
  }
  return static_cast<int64_t>(end);
}

/// The oldest that will do, as each needs a newer driver.
llvm::Expected<int> choosePTXVersion(GPUModuleOp kernels,
                                     const Architecture &machine) {
  int64_t bytes = 0;
  for (auto kernel : kernels.getOps<mlir::LLVM::LLVMFuncOp>())
    bytes = std::max(bytes, countParameterBytes(kernel));
  for (int version : {machine.ptxVersion, ptxForLongParameters})
    if (bytes <= getParameterLimit(version))
      return version;
  return llvm::createStringError(
      "one kernel reads too many tensors for a GPU: their addresses and "
      "strides "
      "take " +
      llvm::Twine(bytes) + " bytes, and the limit is " +
      llvm::Twine(getParameterLimit(ptxForLongParameters)) +
      "; stack some of them, or mark a partial result {stored}");
}

llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
generatePTX(GPUModuleOp kernels, llvm::StringRef architecture) {
  llvm::Expected<Architecture> machine = getArchitecture(architecture);
  if (!machine)
    return machine.takeError();
  llvm::Expected<int> version = choosePTXVersion(kernels, *machine);
  if (!version)
    return version.takeError();
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Fast;
  llvm::Triple triple("nvptx64-nvidia-cuda");
  auto target = createBackend(triple, machine->ptxTarget,
                              "+ptx" + std::to_string(*version), options,
                              llvm::CodeGenOptLevel::Default);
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
      auto ptx = report(generatePTX(kernels, gpu), module);
      if (!ptx)
        return signalPassFailure();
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
