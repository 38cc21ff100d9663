#include "JIT/CodeGen.h"

#include "Codegen/Backend.h"
#include "JIT/IsolateLoops.h"
#include "JIT/StopChecks.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Transforms/Utils/Cloning.h"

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

static SmallVector<Function *> getIsolatedLoops(Module &module) {
  return filter_to_vector(make_pointer_range(module), [](Function *function) {
    return !function->isDeclaration() &&
           function->getCallingConv() == CallingConv::Fast;
  });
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
  if (Error error = runLLVMPasses(
          module, target,
          "mergefunc,function(loop-mssa(loop-rotate,licm),simplifycfg)"))
    return error;
  insertStopChecks(module);
  return Error::success();
}

static void setTarget(Function &function, const cpu::Machine &machine) {
  function.addFnAttr("target-cpu", machine.name);
  function.addFnAttr("target-features", join(machine.features, ","));
  // Some processors' tuning would split 512-bit vectors in two.
  function.addFnAttr("prefer-vector-width", utostr(machine.vectorBytes * 8));
  function.setDoesNotThrow();
}

Error Unit::translate(mlir::ModuleOp source) {
  context.setDiscardValueNames(true);
  module = mlir::translateModuleToLLVMIR(source, context, "attn",
                                         /*disableVerification=*/true);
  return module ? Error::success()
                : createStringError("cannot translate the kernel to LLVM IR");
}

Error Unit::add(mlir::ModuleOp source, const cpu::Machine &machine,
                StringRef graphName, StringRef prefix) {
  std::unique_ptr<Module> earlier = std::move(module);
  if (Error error = translate(source))
    return error;
  for (Function &function : *module) {
    if (function.isDeclaration())
      continue;
    setTarget(function, machine);
    function.setName(prefix + function.getName().substr(graphName.size()));
  }
  if (!earlier)
    return Error::success();
  std::unique_ptr<Module> added = std::exchange(module, std::move(earlier));
  if (Linker::linkModules(*module, std::move(added)))
    return createStringError("cannot join the kernel's variants");
  return Error::success();
}

Error Unit::prepare(const cpu::Machine &machine) {
  if (target)
    return Error::success();
  if (Error error = createTarget(machine).moveInto(target))
    return error;
  module->setTargetTriple(machine.triple);
  module->setDataLayout(target->createDataLayout());
  for (Function &function : *module)
    if (!function.isDeclaration() && !function.hasFnAttribute("target-cpu"))
      setTarget(function, machine);
  return optimize(*module, *target);
}

Error Unit::splitOffLoops(const cpu::Machine &machine, Unit &loops) {
  if (Error error = prepare(machine))
    return error;
  SmallVector<Function *> moved = getIsolatedLoops(*module);
  for (Function *loop : moved)
    loop->setLinkage(GlobalValue::ExternalLinkage);
  ValueToValueMapTy copies;
  std::unique_ptr<Module> copy =
      CloneModule(*module, copies, [&](const GlobalValue *value) {
        return is_contained(moved, value);
      });
  for (Function *loop : moved)
    loop->deleteBody();

  // Bitcode is the way from one context to another.
  SmallString<0> bitcode;
  raw_svector_ostream stream(bitcode);
  WriteBitcodeToFile(*copy, stream);
  if (Error error = parseBitcodeFile({bitcode, "loops"}, loops.context)
                        .moveInto(loops.module))
    return error;
  return createTarget(machine).moveInto(loops.target);
}

Expected<std::unique_ptr<MemoryBuffer>>
Unit::generateCode(const cpu::Machine &machine, CodeGenFileType fileType) {
  if (Error error = prepare(machine))
    return error;
  // On the loops around the micro-kernels, these passes would take a third of
  // the code generator's time and gain nothing.
  if (Error error = runLLVMPasses(getIsolatedLoops(*module), *target,
                                  "loop(canon-freeze,loop-reduce)"))
    return error;
  return emitCode(*module, *target, fileType,
                  /*skipped=*/{"canon-freeze", "loop-reduce"});
}

} // namespace attn::jit
