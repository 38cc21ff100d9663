#include "CPU/Lowering.h"
#include "CPU/Passes.h"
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
    for (Operation &op : llvm::make_early_inc_range(getOperation().getOps())) {
      if (!isa<kernel::LoopOp, kernel::SweepOp>(op))
        continue;
      std::optional<Tiles> tiles = Tiles::read(&op);
      if (!tiles) {
        op.emitOpError("has no tile sizes; run attn-cpu-choose-tiles first");
        return signalPassFailure();
      }
      Emitter b(op.getLoc(), &op);
      if (auto loop = dyn_cast<kernel::LoopOp>(op)) {
        lowerLoop(b, loop, *tiles);
      } else {
        Sweep sweep(b, cast<kernel::SweepOp>(op), *tiles,
                    survey ? std::optional(number) : std::nullopt);
        lowerSweep(sweep);
      }
      op.erase();
      ++number;
    }
  }
};

} // namespace
} // namespace attn::cpu
