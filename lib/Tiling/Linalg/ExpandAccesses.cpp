#include "Codegen/Emitter.h"
#include "Kernel/KernelOps.h"
#include "Tiling/Passes.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

using namespace mlir;

namespace attn::tiling {

#define GEN_PASS_DEF_EXPANDACCESSES
#include "Tiling/Passes.h.inc"

static void expandAccess(Operation *op) {
  Emitter b(op->getLoc(), op);
  kernel::Access access(op);
  auto read = [&] {
    return b.make<memref::LoadOp>(access.memref, access.indices);
  };
  if (auto check = dyn_cast<kernel::CheckOp>(op))
    b.emit<cf::AssertOp>(!b(check.getFailed()), check.getMessage());
  else if (access.stored)
    b.ifThen(b.orTrue(access.guard), [&] {
      Expr value = access.adds ? read() + b(access.stored) : b(access.stored);
      b.emit<memref::StoreOp>(value, access.memref, access.indices);
    });
  else if (access.memref)
    op->replaceAllUsesWith(b.values(
        access.guard ? b.choose(b(access.guard), read, [] { return 0; })
                     : read()));
  else
    return;
  op->erase();
}

namespace {

struct ExpandAccessesPass : impl::ExpandAccessesBase<ExpandAccessesPass> {
  void runOnOperation() override { getOperation().walk(expandAccess); }
};

} // namespace
} // namespace attn::tiling
