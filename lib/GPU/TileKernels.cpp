#include "GPU/Kernels.h"
#include "GPU/Passes.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;

namespace attn::gpu {

#define GEN_PASS_DEF_TILEKERNELS
#define GEN_PASS_DEF_DISTRIBUTE
#include "GPU/Passes.h.inc"

namespace {

void lowerSweep(const Sweep &sweep) {
  bool accumulates = !sweep.form.consumers.empty();
  if (!sweep.form.hasProducts())
    return accumulates ? lowerReduction(sweep) : lowerVisit(sweep);
  Plan plan(sweep);
  if (!accumulates)
    return lowerInLockstep(sweep, plan, nullptr);
  Parts parts(sweep, countParts(sweep, Task::count(sweep, 1)));
  if (sweep.tiles.producer)
    lowerWithProducer(sweep, plan, parts);
  else
    lowerInLockstep(sweep, plan, &parts);
  parts.emitMerge();
}

struct TileKernelsPass : impl::TileKernelsBase<TileKernelsPass> {
  void runOnOperation() override {
    for (Operation &op : llvm::make_early_inc_range(getOperation().getOps())) {
      if (!isa<kernel::LoopOp, kernel::SweepOp>(op))
        continue;
      std::optional<Tiles> tiles = Tiles::read(&op);
      if (!tiles) {
        op.emitOpError("has no tile sizes; run attn-gpu-choose-tiles first");
        return signalPassFailure();
      }
      Emitter b(op.getLoc(), &op);
      if (auto loop = dyn_cast<kernel::LoopOp>(op)) {
        lowerLoop(b, loop, *tiles);
      } else {
        Form form(cast<kernel::SweepOp>(op));
        lowerSweep(Sweep(b, form, *tiles));
      }
      op.erase();
    }
  }
};

struct DistributePass : impl::DistributeBase<DistributePass> {
  void runOnOperation() override { distributeTiles(getOperation()); }
};

} // namespace
} // namespace attn::gpu
