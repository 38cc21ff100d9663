#include "Codegen/Scan.h"
#include "Tiling/Linalg/Kernels.h"
#include "Tiling/Passes.h"

using namespace mlir;

namespace attn::tiling {

#define GEN_PASS_DEF_TILETOLINALG
#include "Tiling/Passes.h.inc"

void forEachTask(Emitter &b, ArrayRef<Expr> extents, bool inOrder,
                 function_ref<void(ArrayRef<Expr>)> body) {
  if (inOrder || extents.empty())
    return b.forNest(extents, body);
  auto tasks = scf::ForallOp::create(b, getAsOpFoldResult(b.values(extents)),
                                     ValueRange(), std::nullopt);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(tasks.getBody());
  body(llvm::map_to_vector(tasks.getInductionVars(),
                           [&](Value x) { return b(x); }));
}

static void emitScan(const Evaluator &outer, kernel::ScanOp op) {
  Emitter &b = outer.b;
  Scan scan(op);
  Value axis = outer.axes.withRole(Role::Column).front();
  Expr length = b(outer.axes.getExtent(axis));
  Value state = b.value(scan.getIdentity(), scan.getStateType());
  b.forRange(0, length, 1, &state, [&](const Expr &step) {
    Evaluator at(b, outer.axes, &outer);
    at.assume(axis, scan.getIndex(step, length));
    state = scan.advance(at, b(state)).getValue();
    at.performEffects();
  });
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
    for (kernel::SweepOp sweep :
         kernel::getKernels<kernel::SweepOp>(getOperation()))
      if (failed(tile::checkSumsColumns(sweep)))
        return failure();
    return success();
  }

  void runOnOperation() override {
    if (failed(check()))
      return signalPassFailure();
    for (Operation *op : kernel::getKernels(getOperation())) {
      Emitter b(op->getLoc(), op);
      if (auto loop = dyn_cast<kernel::LoopOp>(op))
        emitLoop(b, loop);
      else
        emitSweep(b, cast<kernel::SweepOp>(op), rows, columns);
      op->erase();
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
