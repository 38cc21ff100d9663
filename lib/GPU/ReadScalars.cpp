#include "GPU/Passes.h"
#include "Kernel/KernelOps.h"

using namespace mlir;

namespace attn::gpu {

#define GEN_PASS_DEF_READSCALARS
#include "GPU/Passes.h.inc"

namespace {

struct ReadScalarsPass : impl::ReadScalarsBase<ReadScalarsPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (function.isExternal())
      return;
    if (kernel::getRealType(function).isF64()) {
      emitError(function.getLoc(), "a float tensor is f64, which only the CPU "
                                   "computes in; for a GPU, cast it to f32");
      return signalPassFailure();
    }
    auto b = OpBuilder::atBlockBegin(&function.front());
    for (BlockArgument tensor : function.getArguments()) {
      if (!function.getArgAttr(tensor.getArgNumber(), onHostName))
        continue;
      auto loads = llvm::filter_to_vector(tensor.getUsers(),
                                          llvm::IsaPred<kernel::LoadOp>);
      if (loads.empty())
        continue;
      auto scalar = memref::LoadOp::create(b, tensor.getLoc(), tensor);
      for (Operation *load : loads) {
        load->replaceAllUsesWith(scalar);
        load->erase();
      }
    }
  }
};

} // namespace
} // namespace attn::gpu
