#include "JIT/CodeGen.h"

#include "Codegen/Backend.h"
#include "JIT/IsolateLoops.h"
#include "mlir/Target/LLVMIR/Export.h"

using namespace llvm;

namespace attn::jit {

static Expected<std::unique_ptr<TargetMachine>>
createTarget(const cpu::Machine &machine) {
  TargetOptions options;
  options.MCOptions.AsmVerbose = true;
  return createBackend(machine.triple, machine.name,
                       join(machine.features, ","), options,
                       CodeGenOptLevel::Less);
}

/// Loops arrive tiled, unrolled and vectorized, so a few clean-ups do all that
/// the standard pipeline would, in a fraction of its time.
static Error optimize(Module &module, TargetMachine &target) {
  if (Error error =
          runLLVMPasses(module, target,
                        "function(early-cse,dce,sroa,early-cse,"
                        "simplifycfg,instcombine<no-verify-fixpoint>)"))
    return error;
  isolateHotLoops(module);
  return runLLVMPasses(module, target,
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

  return emitCode(*module, **target, fileType);
}

} // namespace attn::jit
