#include "Codegen/Backend.h"

#include "llvm/IR/LegacyPassManager.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/SmallVectorMemoryBuffer.h"
#include "llvm/Support/TargetSelect.h"

#include <mutex>

using namespace llvm;

namespace attn {

void initializeBackends() {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    InitializeAllTargetInfos();
    InitializeAllTargets();
    InitializeAllTargetMCs();
    InitializeAllAsmPrinters();
  });
}

Expected<std::unique_ptr<TargetMachine>>
createBackend(const Triple &triple, StringRef processor, StringRef features,
              const TargetOptions &options, CodeGenOptLevel level) {
  initializeBackends();
  std::string error;
  const Target *target = TargetRegistry::lookupTarget(triple, error);
  if (!target)
    return createStringError(error);
  return std::unique_ptr<TargetMachine>(
      target->createTargetMachine(triple, processor, features, options,
                                  Reloc::PIC_, CodeModel::Small, level));
}

Error runLLVMPasses(Module &module, TargetMachine &target, StringRef pipeline) {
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

Expected<std::unique_ptr<MemoryBuffer>>
emitCode(Module &module, TargetMachine &target, CodeGenFileType fileType) {
  SmallVector<char> code;
  raw_svector_ostream stream(code);
  legacy::PassManager passes;
  if (target.addPassesToEmitFile(passes, stream, nullptr, fileType))
    return createStringError("this LLVM cannot emit code for " +
                             target.getTargetCPU());
  passes.run(module);
  return std::make_unique<SmallVectorMemoryBuffer>(
      std::move(code), /*RequiresNullTerminator=*/false);
}

} // namespace attn
