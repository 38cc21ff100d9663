// The part of Spec that makes object files.

#include "Compiler/Pipeline.h"
#include "Compiler/SpecState.h"
#include "Fusion/Passes.h"
#include "JIT/CodeGen.h"

using namespace mlir;

namespace attn {

std::optional<std::string> Spec::emit(const Specialization &facts,
                                      std::string_view cpu,
                                      Diagnostics &diagnostics) const {
  auto refuse = [&](llvm::Error error) {
    diagnostics.text += llvm::toString(std::move(error));
    return std::nullopt;
  };
  llvm::Expected<cpu::Machine> machine = cpu::Machine::get(cpu);
  if (!machine)
    return refuse(machine.takeError());

  std::scoped_lock lock(state->mutex);
  DiagnosticCollector collector(state->context, state->sources, diagnostics);
  OwningOpRef<ModuleOp> lowered = state->prepared->clone();
  PassManager passes(&state->context);
  addTilePasses(passes, cpu, {});
  addLoweringPasses(passes, /*survey=*/false);
  if (failed(fusion::fuse(graph::getEntry(*lowered), facts)) ||
      failed(passes.run(*lowered)))
    return std::nullopt;

  jit::Unit unit;
  if (llvm::Error error = unit.translate(*lowered))
    return refuse(std::move(error));
  auto object = unit.generateCode(*machine, llvm::CodeGenFileType::ObjectFile);
  if (!object)
    return refuse(object.takeError());
  return (*object)->getBuffer().str();
}

} // namespace attn
