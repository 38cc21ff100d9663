// Lowers kernel.loop: tasks take equal stretches of the flattened axes.

#include "CPU/Lowering.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace attn::cpu {

/// Enough work to pay for handing out a task.
static constexpr int64_t pointsPerTask = 16384;
/// Few enough running values to stay in the first-level cache.
static constexpr int64_t scansPerTask = 1024;

static void lowerScan(Task &task, const Loops &loops, kernel::ScanOp scan) {
  Emitter &b = task.b;
  Type type = scan.getType();
  bool sums = scan.getCombiner() == kernel::Combiner::Sum;
  // A long running sum in f32 would lose its small terms.
  Type wide = sums && type.isF32() ? b.getF64Type() : type;
  Expr lowest = type.isF32() ? Expr(-INFINITY) : Expr(INT64_MIN);

  Tile running = task.scratch(wide, scansPerTask)
                     .along(Role::Batch, 1, loops.spans[0].begin);
  task.fill(loops, running, sums ? 0 : lowest);
  Value axis = task.axes.withRole(Role::Column).front();
  Expr length = b(task.axes.getExtent(axis));
  b.forRange(0, length, 1, [&](const Expr &step) {
    Expr index = scan.getReverse() ? length - 1 - step : step;
    task.genericInRuns(loops, Staged(), [&](Point &at) {
      at.assume(axis, index);
      Expr term = at[scan.getTerm()];
      if (wide != type)
        term = b.make<arith::ExtFOp>(wide, term.getValue());
      at.update(running, [&](const Expr &before) {
        Expr after = sums ? before + term : max(before, term);
        Expr result = scan.getExclusive() ? before : after;
        if (wide != type)
          result = b.make<arith::TruncFOp>(type, result.getValue());
        at.assume(scan, result);
        return after;
      });
      at.performEffects();
    });
  });
}

void lowerLoop(Emitter &b, kernel::LoopOp loop, const Tiles &tiles) {
  kernel::Axes axes(loop);
  AxisGroup points(b, axes, Role::Batch), none(b, axes, Role::Row);
  auto scans = loop.getBody()->getOps<kernel::ScanOp>();
  Expr share = loop.getOrdered() ? max(points.size, 1)
               : scans.empty()   ? pointsPerTask
                                 : scansPerTask;

  Task task(b, axes, ceilDiv(points.size, share));
  task.enterBatch(none, 0);
  Loops loops{{Span(points).part(task.getNumber() * share, share)},
              Role::Batch,
              tiles.lanesAlong(points)};
  if (scans.empty())
    task.genericInRuns(loops, Staged(),
                       [&](Point &at) { at.performEffects(); });
  else
    lowerScan(task, loops, *scans.begin());
}

} // namespace attn::cpu
