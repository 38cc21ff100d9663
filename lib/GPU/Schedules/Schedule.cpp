#include "Codegen/TileSizes.h"
#include "GPU/Passes.h"
#include "GPU/Schedules/Kernels.h"

using namespace mlir;

namespace attn::gpu {

#define GEN_PASS_DEF_SCHEDULE
#include "GPU/Passes.h.inc"

namespace {

void lowerSweep(const GridSweep &sweep) {
  if (!sweep.form.program.walk)
    return lowerMerge(sweep);
  if (!sweep.form.hasProducts())
    return sweep.form.accumulates() ? lowerReduction(sweep) : lowerVisit(sweep);
  TileList list(sweep);
  (sweep.tiles.producer ? lowerWithProducer : lowerInLockstep)(sweep, list);
}

struct SchedulePass : impl::ScheduleBase<SchedulePass> {
  void runOnOperation() override {
    auto lower = [&](Emitter &b, Operation *op, const GPUTiles &tiles) {
      if (auto loop = dyn_cast<kernel::LoopOp>(op)) {
        lowerLoop(b, loop, tiles);
      } else {
        Form form(cast<kernel::SweepOp>(op));
        lowerSweep(GridSweep(b, form, tiles));
      }
    };
    if (failed(replaceKernels<GPUTiles>(getOperation(), "attn-gpu-choose-tiles",
                                        lower)))
      signalPassFailure();
  }
};

} // namespace
} // namespace attn::gpu
