#include "GPU/Distribute/Lowering.h"
#include "GPU/Passes.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace attn::gpu {

#define GEN_PASS_DEF_DISTRIBUTE
#include "GPU/Passes.h.inc"

namespace {

bool isInRegisters(Value tile) {
  return simt::getLayout<simt::RegistersAttr>(tile) != nullptr;
}

/// Whether `op` only gives the next op, a product, a zero to start from.
bool clearsNextProduct(Operation *op) {
  auto fill = dyn_cast_if_present<linalg::FillOp>(op);
  auto product =
      fill ? dyn_cast_if_present<linalg::MatmulOp>(op->getNextNode()) : nullptr;
  return product && product.getOutputs() == fill.getOutputs() &&
         matchPattern(fill.value(), m_AnyZeroFloat());
}

/// Gives whether the op has been replaced.
bool distribute(Emitter &b, Registers &registers, Operation *op) {
  if (auto alloca = dyn_cast<memref::AllocaOp>(op);
      alloca && isInRegisters(alloca)) {
    registers.allocate(alloca);
  } else if (auto fill = dyn_cast<linalg::FillOp>(op)) {
    if (!clearsNextProduct(op))
      for (int64_t i = 0; i < registers.count(fill.output()); ++i)
        registers.set(fill.output(), i, fill.value());
  } else if (auto generic = dyn_cast<linalg::GenericOp>(op)) {
    gpu::distribute(b, registers, generic);
  } else if (auto load = dyn_cast<simt::LoadOp>(op)) {
    load.replaceAllUsesWith(loadRun(
        b(load.getAddress()), b.orTrue(load.getGuard()), load.getType(), 1)[0]);
  } else if (auto store = dyn_cast<simt::StoreOp>(op)) {
    storeRun(b(store.getAddress()), b.orTrue(store.getGuard()),
             store.getValue(), store.getAdds());
  } else if (auto copy = dyn_cast<simt::CopyBoxOp>(op)) {
    gpu::distribute(b, copy);
  } else if (auto wait = dyn_cast<simt::WaitOp>(op)) {
    gpu::distribute(b, registers, wait);
  } else {
    return isa<simt::SharedOp>(op);
  }
  return true;
}

void distributeTiles(mlir::gpu::LaunchOp launch) {
  Emitter b(launch.getLoc(), launch.getContext());
  Registers registers(b);
  SmallVector<Operation *> replaced;
  launch.walk<WalkOrder::PreOrder>([&](Operation *op) {
    b.setInsertionPoint(op);
    b.setLoc(op->getLoc());
    if (auto product = dyn_cast<linalg::MatmulOp>(op))
      gpu::distribute(b, registers, product,
                      clearsNextProduct(op->getPrevNode()));
    else if (!distribute(b, registers, op))
      return WalkResult::advance();
    replaced.push_back(op);
    return WalkResult::skip();
  });
  for (Operation *op : llvm::reverse(replaced))
    op->erase();
}

struct DistributePass : impl::DistributeBase<DistributePass> {
  void runOnOperation() override { getOperation().walk(distributeTiles); }
};

} // namespace
} // namespace attn::gpu
