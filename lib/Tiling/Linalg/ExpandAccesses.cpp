#include "Codegen/Emitter.h"
#include "Kernel/KernelOps.h"
#include "Tiling/Passes.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace attn::tiling {

#define GEN_PASS_DEF_EXPANDACCESSES
#include "Tiling/Passes.h.inc"

template <typename Access>
static Expr readElement(Emitter &b, Access op) {
  return b(memref::LoadOp::create(b, op.getMemref(), op.getIndices()));
}

static void expand(Emitter &b, kernel::LoadOp op) {
  if (!op.getGuard())
    return op.replaceAllUsesWith(readElement(b, op).getValue());
  auto choice = scf::IfOp::create(b, op.getType(), op.getGuard(),
                                  /*withElseRegion=*/true);
  b.setInsertionPointToStart(choice.thenBlock());
  scf::YieldOp::create(b, readElement(b, op).getValue());
  b.setInsertionPointToStart(choice.elseBlock());
  scf::YieldOp::create(b, b.value(0, op.getType()));
  op.replaceAllUsesWith(choice.getResult(0));
}

template <typename Access>
static void expandWrite(Emitter &b, Access op) {
  b.ifThen(op.getGuard() ? b(op.getGuard()) : true, [&] {
    Expr value = b(op.getValue());
    if (isa<kernel::ScatterAddOp>(op))
      value = readElement(b, op) + value;
    memref::StoreOp::create(b, value.getValue(), op.getMemref(),
                            op.getIndices());
  });
}

namespace {

struct ExpandAccessesPass : impl::ExpandAccessesBase<ExpandAccessesPass> {
  void runOnOperation() override {
    getOperation().walk([](Operation *op) {
      if (!isa<kernel::LoadOp>(op) && !kernel::isEffect(op))
        return;
      Emitter b(op->getLoc(), op);
      llvm::TypeSwitch<Operation *>(op)
          .Case([&](kernel::LoadOp load) { expand(b, load); })
          .Case<kernel::StoreOp, kernel::ScatterAddOp>(
              [&](auto write) { expandWrite(b, write); })
          .Case([&](kernel::CheckOp check) {
            cf::AssertOp::create(b,
                                 b.value(!b(check.getFailed()), b.getI1Type()),
                                 check.getMessage());
          });
      op->erase();
    });
  }
};

} // namespace
} // namespace attn::tiling
