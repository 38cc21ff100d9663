#include "Tiling/Linalg/Kernels.h"
#include "Tiling/Passes.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace attn::tiling {

#define GEN_PASS_DEF_TILETOLINALG
#include "Tiling/Passes.h.inc"

namespace {

struct TileToLinalgPass : impl::TileToLinalgBase<TileToLinalgPass> {
  using Base::Base;

  static LogicalResult checkSweep(kernel::SweepOp sweep) {
    if (failed(tile::checkIsTiled(sweep)))
      return failure();
    tile::TileProgram program(sweep);
    if (program.axes.of(Role::Part) ||
        llvm::any_of(program.reductions,
                     std::mem_fn(&tile::Reduction::isTransposed)))
      return sweep.emitOpError("has parts or sums over its rows; leave out "
                               "attn-split-columns and attn-merge-sweeps");
    return success();
  }

  LogicalResult check() {
    if (rows < 1 || columns < 1)
      return getOperation().emitError("a tile needs a row and a column");
    for (kernel::SweepOp sweep : getOperation().getOps<kernel::SweepOp>())
      if (failed(checkSweep(sweep)))
        return failure();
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
