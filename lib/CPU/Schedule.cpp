#include "CPU/Passes.h"
#include "CPU/Schedules/Kernels.h"
#include "Codegen/ReplaceKernels.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace attn::cpu {

#define GEN_PASS_DEF_SCHEDULE
#include "CPU/Passes.h.inc"

namespace {

void lowerSweep(Sweep &sweep) {
  if (!sweep.program.walk)
    lowerMergingSweep(sweep);
  else if (sweep.tiles.tasks > 0)
    lowerSummingSweep(sweep);
  else if (!sweep.program.reductions.empty())
    lowerAccumulatingSweep(sweep);
  else if (sweep.axes.getOps<kernel::StoreOp>().empty())
    lowerCheckingSweep(sweep);
  else
    lowerStoringSweep(sweep);
}

struct SchedulePass : impl::ScheduleBase<SchedulePass> {
  using Base::Base;

  void runOnOperation() override {
    int64_t number = 0;
    auto lower = [&](Emitter &b, Operation *op, const Tiles &tiles) {
      if (auto loop = dyn_cast<kernel::LoopOp>(op)) {
        lowerLoop(b, loop, tiles);
      } else {
        Sweep sweep(b, cast<kernel::SweepOp>(op), tiles,
                    survey ? std::optional(number) : std::nullopt);
        lowerSweep(sweep);
      }
      // `--explain` counts a merge with the sweep before it.
      number += op->getRegion(0).getOps<tile::MergeOp>().empty();
    };
    if (failed(replaceKernels<Tiles>(getOperation(), "attn-cpu-choose-tiles",
                                     lower)))
      signalPassFailure();
  }
};

} // namespace
} // namespace attn::cpu
