#include "JIT/JIT.h"

#include "Codegen/Backend.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Linker/Linker.h"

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

static void setTarget(Function &function, const cpu::Machine &machine) {
  function.addFnAttr("target-cpu", machine.name);
  function.addFnAttr("target-features", join(machine.features, ","));
  // Some processors' tuning would split 512-bit vectors in two.
  function.addFnAttr("prefer-vector-width", utostr(machine.vectorBytes * 8));
  function.setDoesNotThrow();
}

/// Strength reduction would repeat such a division in the innermost loop.
static bool dividesByVariable(Instruction &instruction) {
  return instruction.isIntDivRem() && !isa<Constant>(instruction.getOperand(1));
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

Expected<std::unique_ptr<MemoryBuffer>>
Unit::generateCode(const cpu::Machine &machine, CodeGenFileType fileType) {
  std::unique_ptr<TargetMachine> target;
  if (Error error = createTarget(machine).moveInto(target))
    return error;
  module->setTargetTriple(machine.triple);
  module->setDataLayout(target->createDataLayout());
  for (Function &function : *module)
    if (!function.isDeclaration() && !function.hasFnAttribute("target-cpu"))
      setTarget(function, machine);
  // Loops arrive tiled, unrolled and vectorized, so a few clean-ups do all that
  // the standard pipeline would, in a fraction of its time. The variants in an
  // object file share the functions that they have in common.
  if (Error error =
          runLLVMPasses(*module, *target,
                        "function(early-cse,dce,sroa,early-cse,simplifycfg,"
                        "instcombine<no-verify-fixpoint>),mergefunc"))
    return error;
  // On the loops around the micro-kernels, rotation and strength reduction
  // would take a third of the code generator's time and gain nothing.
  SmallVector<Function *> microKernels, others;
  for (Function &function : *module)
    if (!function.isDeclaration())
      (function.getCallingConv() == CallingConv::Fast ? microKernels : others)
          .push_back(&function);
  auto reducible = filter_to_vector(microKernels, [](Function *function) {
    return none_of(instructions(*function), dividesByVariable);
  });
  for (auto [functions, passes] :
       {std::pair{&others, "loop-mssa(licm),simplifycfg"},
        {&microKernels, "loop-mssa(loop-rotate,licm),simplifycfg"},
        {&reducible, "loop(canon-freeze,loop-reduce)"}})
    if (Error error = runLLVMPasses(*functions, *target, passes))
      return error;
  insertStopChecks(*module);
  return emitCode(*module, *target, fileType,
                  /*skipped=*/{"canon-freeze", "loop-reduce"});
}

} // namespace attn::jit
