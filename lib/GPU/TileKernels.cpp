#include "Codegen/ReplaceKernels.h"
#include "GPU/Passes.h"
#include "GPU/Schedules/Kernels.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;

namespace attn::gpu {

#define GEN_PASS_DEF_TILEKERNELS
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
    auto lower = [&](Emitter &b, Operation *op, const Tiles &tiles) {
      if (auto loop = dyn_cast<kernel::LoopOp>(op)) {
        lowerLoop(b, loop, tiles);
      } else {
        Form form(cast<kernel::SweepOp>(op));
        lowerSweep(Sweep(b, form, tiles));
      }
    };
    if (failed(replaceKernels<Tiles>(getOperation(), "attn-gpu-choose-tiles",
                                     lower)))
      signalPassFailure();
  }
};

} // namespace
} // namespace attn::gpu
