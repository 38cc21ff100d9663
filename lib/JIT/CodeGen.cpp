#include "JIT/CodeGen.h"

#include "JIT/IsolateLoops.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/SmallVectorMemoryBuffer.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <mutex>

using namespace llvm;

namespace attn::jit {

static Expected<std::unique_ptr<TargetMachine>>
createTarget(const cpu::Machine &machine) {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    InitializeAllTargetInfos();
    InitializeAllTargets();
    InitializeAllTargetMCs();
    InitializeAllAsmPrinters();
  });
  std::string error;
  const Target *target = TargetRegistry::lookupTarget(machine.triple, error);
  if (!target)
    return createStringError(error);
  TargetOptions options;
  options.MCOptions.AsmVerbose = true;
  return std::unique_ptr<TargetMachine>(target->createTargetMachine(
      machine.triple, machine.name, join(machine.features, ","), options,
      Reloc::PIC_, CodeModel::Small, CodeGenOptLevel::Less));
}

static Error runPasses(Module &module, TargetMachine &target,
                       StringRef pipeline) {
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager components;
  ModuleAnalysisManager modules;
  PassBuilder builder(&target);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  ModulePassManager passes;
  if (Error error = builder.parsePassPipeline(passes, pipeline))
    return error;
  passes.run(module, modules);
  return Error::success();
}

/// Loops arrive tiled, unrolled and vectorized, so a few clean-ups do all that
/// the standard pipeline would, in a fraction of its time.
static Error optimize(Module &module, TargetMachine &target) {
  if (Error error = runPasses(module, target,
                              "function(early-cse,dce,sroa,early-cse,"
                              "simplifycfg,instcombine<no-verify-fixpoint>)"))
    return error;
  isolateHotLoops(module);
  return runPasses(module, target,
                   "function(loop-mssa(loop-rotate,licm),simplifycfg)");
}

Error Unit::translate(mlir::ModuleOp source) {
  context.setDiscardValueNames(true);
  module = mlir::translateModuleToLLVMIR(source, context, "attn",
                                         /*disableVerification=*/true);
  return module ? Error::success()
                : createStringError("cannot translate the kernel to LLVM IR");
}

Expected<std::unique_ptr<MemoryBuffer>>
Unit::generateCode(const cpu::Machine &machine, CodeGenFileType fileType) {
  Expected<std::unique_ptr<TargetMachine>> target = createTarget(machine);
  if (!target)
    return target.takeError();
  module->setTargetTriple(machine.triple);
  module->setDataLayout((*target)->createDataLayout());
  // Some processors' tuning would split 512-bit vectors in two.
  for (Function &function : *module) {
    function.addFnAttr("prefer-vector-width", utostr(machine.vectorBytes * 8));
    function.setDoesNotThrow();
  }
  if (Error error = optimize(*module, **target))
    return error;

  SmallVector<char> code;
  raw_svector_ostream stream(code);
  legacy::PassManager passes;
  if ((*target)->addPassesToEmitFile(passes, stream, nullptr, fileType))
    return createStringError("this LLVM cannot emit code for " + machine.name);
  passes.run(*module);
  return std::make_unique<SmallVectorMemoryBuffer>(
      std::move(code), /*RequiresNullTerminator=*/false);
}

} // namespace attn::jit
