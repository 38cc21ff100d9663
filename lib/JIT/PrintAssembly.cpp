#include "JIT/JIT.h"
#include "JIT/Passes.h"

namespace attn::jit {

#define GEN_PASS_DEF_PRINTASSEMBLY
#include "JIT/Passes.h.inc"

namespace {

struct PrintAssemblyPass : impl::PrintAssemblyBase<PrintAssemblyPass> {
  using Base::Base;

  llvm::Error print() {
    llvm::Expected<cpu::Machine> machine = cpu::Machine::get(cpu);
    if (!machine)
      return machine.takeError();
    Unit unit;
    if (llvm::Error error = unit.translate(getOperation()))
      return error;
    auto text =
        unit.generateCode(*machine, llvm::CodeGenFileType::AssemblyFile);
    if (!text)
      return text.takeError();
    llvm::outs() << (*text)->getBuffer();
    return llvm::Error::success();
  }

  void runOnOperation() override {
    if (llvm::Error error = print()) {
      mlir::emitError(getOperation().getLoc(),
                      llvm::toString(std::move(error)));
      signalPassFailure();
    }
  }
};

} // namespace
} // namespace attn::jit
