// A kernel.loop has no products to tile, so its body stays scalar.

#include "Codegen/Scan.h"
#include "Tiling/Linalg/Kernels.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace attn::tiling {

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

void emitLoop(Emitter &b, kernel::LoopOp loop) {
  kernel::Axes axes(loop);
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

} // namespace attn::tiling
