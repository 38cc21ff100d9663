#include "Tiling/Kernels.h"
#include "Tiling/Passes.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace attn::tiling {

#define GEN_PASS_DEF_TILEPROGRAM
#include "Tiling/Passes.h.inc"

namespace {

struct TileProgramPass : impl::TileProgramBase<TileProgramPass> {
  using Base::Base;

  LogicalResult check() {
    if (rows < 1 || columns < 1)
      return getOperation().emitError("a tile needs a row and a column");
    for (kernel::SweepOp sweep : getOperation().getOps<kernel::SweepOp>())
      if (kernel::Axes(sweep).getSums().size() > 1)
        return sweep.emitOpError(
            "has several sums; tile it before attn-merge-sweeps");
    return success();
  }

  void runOnOperation() override {
    if (failed(check()))
      return signalPassFailure();
    for (Operation &op : llvm::make_early_inc_range(getOperation().getOps())) {
      Emitter b(op.getLoc(), &op);
      if (auto loop = dyn_cast<kernel::LoopOp>(op))
        emitLoop(b, loop);
      else if (auto sweep = dyn_cast<kernel::SweepOp>(op))
        emitSweep(b, sweep, rows, columns);
      else
        continue;
      op.erase();
    }
  }
};

} // namespace
} // namespace attn::tiling
