#include "Codegen/Backend.h"

#include "llvm/IR/LegacyPassManager.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/PassInfo.h"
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

template <typename Unit>
static Error runOnEach(ArrayRef<Unit *> units, TargetMachine &target,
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
  PassManager<Unit> passes;
  if (Error error = builder.parsePassPipeline(passes, pipeline))
    return error;
  for (Unit *unit : units)
    passes.run(*unit,
               std::get<AnalysisManager<Unit> &>(std::tie(functions, modules)));
  return Error::success();
}

Error runLLVMPasses(Module &module, TargetMachine &target, StringRef pipeline) {
  return runOnEach<Module>(&module, target, pipeline);
}

Error runLLVMPasses(ArrayRef<Function *> functions, TargetMachine &target,
                    StringRef pipeline) {
  return runOnEach(functions, target, pipeline);
}

namespace {

/// LLVM's own switches for these passes hold for the whole process.
struct SkippingPassManager : legacy::PassManager {
  void add(Pass *pass) override {
    const PassInfo *info = Pass::lookupPassInfo(pass->getPassID());
    if (info && is_contained(skipped, info->getPassArgument()))
      delete pass;
    else
      PassManager::add(pass);
  }

  ArrayRef<StringRef> skipped;
};

} // namespace

Expected<std::unique_ptr<MemoryBuffer>> emitCode(Module &module,
                                                 TargetMachine &target,
                                                 CodeGenFileType fileType,
                                                 ArrayRef<StringRef> skipped) {
  SmallVector<char> code;
  raw_svector_ostream stream(code);
  SkippingPassManager passes;
  passes.skipped = skipped;
  if (target.addPassesToEmitFile(passes, stream, nullptr, fileType))
    return createStringError("this LLVM cannot emit code for " +
                             target.getTargetCPU());
  passes.run(module);
  return std::make_unique<SmallVectorMemoryBuffer>(
      std::move(code), /*RequiresNullTerminator=*/false);
}

} // namespace attn
