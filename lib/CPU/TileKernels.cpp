#include "CPU/Passes.h"
#include "CPU/Schedules/Kernels.h"
#include "Codegen/ReplaceKernels.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace attn::cpu {

#define GEN_PASS_DEF_TILEKERNELS
#include "CPU/Passes.h.inc"

namespace {

void lowerSweep(Sweep &sweep) {
  Block *body = sweep.op.getBody();
  SmallVector<Operation *> sums = sweep.axes.getSums();
  if (sums.size() == 1 && isa<kernel::AccumulateOp>(sums[0]))
    lowerAccumulatingSweep(sweep, cast<kernel::AccumulateOp>(sums[0]));
  else if (!sums.empty())
    lowerSummingSweep(sweep);
  else if (body->getOps<kernel::StoreOp>().empty())
    lowerCheckingSweep(sweep);
  else
    lowerStoringSweep(sweep);
}

struct TileKernelsPass : impl::TileKernelsBase<TileKernelsPass> {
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
      ++number;
    };
    if (failed(replaceKernels<Tiles>(getOperation(), "attn-cpu-choose-tiles",
                                     lower)))
      signalPassFailure();
  }
};

} // namespace
} // namespace attn::cpu
