#include "Codegen/Passes.h"
#include "JIT/JIT.h"
#include "JIT/Passes.h"

namespace attn::jit {

#define GEN_PASS_DEF_PRINTASSEMBLY
#include "JIT/Passes.h.inc"

namespace {

struct PrintAssemblyPass : impl::PrintAssemblyBase<PrintAssemblyPass> {
  using Base::Base;

  llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>> assemble() {
    llvm::Expected<cpu::Machine> machine = cpu::Machine::get(cpu);
    if (!machine)
      return machine.takeError();
    Unit unit;
    if (llvm::Error error = unit.translate(getOperation()))
      return error;
    return unit.generateCode(*machine, llvm::CodeGenFileType::AssemblyFile);
  }

  void runOnOperation() override {
    auto text = report(assemble(), getOperation());
    if (!text)
      return signalPassFailure();
    llvm::outs() << (*text)->getBuffer();
  }
};

} // namespace
} // namespace attn::jit
