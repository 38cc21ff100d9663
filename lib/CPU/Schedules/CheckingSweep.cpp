// Lowers a sweep of checks. Most tiles are proved safe and never visited.

#include "CPU/Schedules/Kernels.h"

using namespace mlir;

namespace attn::cpu {

void lowerCheckingSweep(Sweep &sweep) {
  const Tiles &tiles = sweep.tiles;
  Task task(sweep.b, sweep.axes, sweep.blockCount(tiles.columns));
  Strip block = sweep.enterBlock(task, task.getNumber(), tiles.columns);
  auto mayFail = [&](const Strip &columns) {
    return sweep
        .classify(task, sweep.program.predicates, block, columns, Effort::Lines)
        .any;
  };
  sweep.forEachLiveTile(sweep.columns, mayFail, [&](const Strip &tile) {
    task.genericInRuns({{block, tile}, Role::Column, 4}, Staged(),
                       [&](Point &at) { at.performEffects(); });
  });
}

} // namespace attn::cpu
