#include "Codegen/ReplaceKernels.h"
#include "GPU/Passes.h"
#include "GPU/Schedules/Kernels.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;

namespace attn::gpu {

#define GEN_PASS_DEF_SCHEDULE
#include "GPU/Passes.h.inc"

namespace {

void lowerSweep(const Sweep &sweep) {
  if (!sweep.form.program.walk)
    return lowerMerge(sweep);
  if (!sweep.form.hasProducts())
    return sweep.form.accumulates() ? lowerReduction(sweep) : lowerVisit(sweep);
  Plan plan(sweep);
  (sweep.tiles.producer ? lowerWithProducer : lowerInLockstep)(sweep, plan);
}

struct SchedulePass : impl::ScheduleBase<SchedulePass> {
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
