// Lowers kernel.loop: tasks take equal stretches of the flattened axes.

#include "CPU/Blocks/Kernels.h"

using namespace mlir;

namespace attn::cpu {

/// A task takes one position along the axes that the scatter keeps apart, and
/// one part of the other axes. The last is among those, for the lanes' sake.
static void lowerScatter(Emitter &b, const kernel::AxisInfo &axes,
                         kernel::ScatterAddOp op, const Tiles &tiles) {
  Scatter scatter(b, axes, op, tiles);
  SmallVector<Value> apart, others, all = axes.withRole(Role::Batch);
  for (Value axis : all)
    (scatter.separates(axis) && axis != all.back() ? apart : others)
        .push_back(axis);
  AxisGroup outer(b, axes, Role::Batch, apart),
      inner(b, axes, Role::Batch, others);
  Expr parts = min(ceilDiv(tiles.tasks, max(outer.size, 1)),
                   ceilDiv(inner.size, Tiles::pointsPerTask));
  parts = max(min(parts, scatter.affordableParts()), 1);

  scatter.clearCopies(parts);
  Task::launch(b, axes, outer.size * parts, [&](Task &task, Expr number) {
    Expr part = number % parts, share = ceilDiv(inner.size, parts);
    scatter.redirect(part);
    task.enterBatch(outer, number / parts);
    task.genericInRuns(
        {{Strip(inner).part(part * share, share)},
         Role::Batch,
         tiles.lanesAlong(inner)},
        [&](Point &at) { at.performEffects(op.getOperation()); });
  });
  scatter.sumCopies();
}

void lowerLoop(Emitter &b, kernel::LoopOp loop, const Tiles &tiles) {
  kernel::AxisInfo axes(loop);
  if (SmallVector<Operation *> sums = axes.getSums(); !sums.empty())
    return lowerScatter(b, axes, cast<kernel::ScatterAddOp>(sums[0]), tiles);
  if (auto scans = axes.getOps<kernel::ScanOp>(); !scans.empty())
    return lowerScan(b, axes, scans.front(), tiles);
  AxisGroup points(b, axes, Role::Batch), none(b, axes, Role::Row);
  Expr share = loop.getOrdered() ? max(points.size, 1) : Tiles::pointsPerTask;
  Task::launch(
      b, axes, ceilDiv(points.size, share), [&](Task &task, Expr number) {
        task.enterBatch(none, 0);
        task.genericInRuns({{Strip(points).part(number * share, share)},
                            Role::Batch,
                            tiles.lanesAlong(points)},
                           [&](Point &at) { at.performEffects(); });
      });
}

} // namespace attn::cpu
