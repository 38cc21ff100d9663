#include "Codegen/Scan.h"
#include "Tiling/Linalg/Kernels.h"
#include "Tiling/Passes.h"

using namespace mlir;

namespace attn::tiling {

#define GEN_PASS_DEF_TILETOLINALG
#include "Tiling/Passes.h.inc"

void forEachTask(Emitter &b, ArrayRef<Expr> extents, bool inOrder,
                 function_ref<void(ArrayRef<Expr>)> body) {
  auto bounds =
      llvm::map_to_vector(extents, [&](auto &x) { return b.value(x); });
  auto runAt = [&](Block *block, ValueRange indices) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(block);
    body(llvm::map_to_vector(indices, [&](Value x) { return b(x); }));
  };
  if (bounds.empty()) {
    body({});
  } else if (inOrder) {
    SmallVector<Value> zeros(bounds.size(), b.value(0)),
        ones(bounds.size(), b.value(1));
    scf::LoopVector loops =
        scf::buildLoopNest(b, b.getLoc(), zeros, bounds, ones).loops;
    runAt(loops.back().getBody(), llvm::map_to_vector(loops, [](scf::ForOp x) {
            return x.getInductionVar();
          }));
  } else {
    auto tasks = scf::ForallOp::create(b, getAsOpFoldResult(bounds),
                                       ValueRange(), std::nullopt);
    runAt(tasks.getBody(), tasks.getInductionVars());
  }
}

static void emitScan(const Evaluator &outer, kernel::ScanOp op) {
  Emitter &b = outer.b;
  Scan scan(op);
  Value axis = outer.axes.withRole(Role::Column).front();
  Expr length = b(outer.axes.getExtent(axis));
  Value first = b.value(0), step = b.value(1),
        start = b.value(scan.getIdentity(), scan.getStateType());
  auto loop = scf::ForOp::create(b, first, length.getValue(), step, start);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBody());
  Evaluator at(b, outer.axes, &outer);
  at.assume(axis, scan.getIndex(b(loop.getInductionVar()), length));
  Expr next = scan.advance(at, b(loop.getRegionIterArg(0)));
  at.performEffects();
  scf::YieldOp::create(b, next.getValue());
}

/// A loop has no products to tile, so its body stays scalar.
static void emitLoop(Emitter &b, kernel::LoopOp loop) {
  kernel::AxisInfo axes(loop);
  AxisGroup points(b, axes, Role::Batch);
  // Two points of a scatter may add to one element.
  bool inOrder = loop.getOrdered() || !axes.getSums().empty();
  forEachTask(b, points.extents, inOrder, [&](ArrayRef<Expr> indices) {
    Evaluator at(b, axes);
    for (auto [axis, index] : llvm::zip_equal(points.axes, indices))
      at.assume(axis, index);
    auto scans = loop.getBody()->getOps<kernel::ScanOp>();
    if (scans.empty())
      at.performEffects();
    else
      emitScan(at, *scans.begin());
  });
}

namespace {

struct TileToLinalgPass : impl::TileToLinalgBase<TileToLinalgPass> {
  using Base::Base;

  LogicalResult check() {
    if (rows < 1 || columns < 1)
      return getOperation().emitError("a tile needs a row and a column");
    for (kernel::SweepOp sweep : getOperation().getOps<kernel::SweepOp>())
      if (failed(tile::checkSumsColumns(sweep)))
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
    // Once the tasks are plain loops, nothing would free the stack.
    IRRewriter rewriter(&getContext());
    getOperation().walk([&](memref::AllocaOp slot) {
      rewriter.setInsertionPoint(slot);
      rewriter.replaceOpWithNewOp<memref::AllocOp>(slot, slot.getType());
    });
  }
};

} // namespace
} // namespace attn::tiling
