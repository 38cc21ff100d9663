// Shares out among tasks a sweep whose consumer is a kernel.accumulate.

#include "CPU/BlockAccumulator.h"
#include "CPU/Lowering.h"
#include "CPU/PartialState.h"
#include "CPU/Prepare.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace attn::cpu {

/// When there are too few rows to share out, tasks take one chunk of columns
/// each, and a second launch merges their states in order. That depends on the
/// sizes alone, so results are the same at any thread count.
void lowerAccumulatingSweep(Sweep &sweep, kernel::AccumulateOp consumer) {
  constexpr int64_t enoughPanels = 64;
  prepareBody(sweep, consumer.getValue());
  Emitter &b = sweep.b;
  const Tiles &tiles = sweep.tiles;
  Expr chunks = max(ceilDiv(sweep.columns.size, tiles.chunk), 1);
  if (tiles.rowLanes) {
    Expr panels = sweep.batch.size * ceilDiv(sweep.rows.size, tiles.panel);
    chunks = select(panels < enoughPanels, chunks, 1);
  }
  Expr isSplit = chunks > 1;
  // Loaded lengths may leave most of the work to a few batch indices.
  Expr wanted = sweep.wantedTasks(sweep.axes.uses<kernel::LoadOp>(consumer.getKeep()) ? 32 : 4);
  Expr blockRows = sweep.blockRows(sweep.packedDepth() + sweep.width.size,
                                   ceilDiv(wanted, chunks));
  Expr blocks = sweep.blockCount(blockRows);

  // One block of states for each task, or if they finish, for each worker.
  // Rounding keeps workers off each other's cache lines.
  Expr floats =
      roundUp(blockRows * PartialState::floatsPerRow(sweep, consumer), 32);
  Expr count =
      select(isSplit, blocks * chunks, b(kernel::WorkersOp::create(b)));
  Tile states(memref::AllocOp::create(
      b, MemRefType::get(ShapedType::kDynamic, b.getF32Type()),
      b.value(count * floats)));
  {
    // A task costs a few hundred cycles to start, so it takes several items if
    // they are many and small.
    Expr items = blocks * chunks;
    Expr isSmall =
        sweep.dots.empty() ? true : sweep.columns.size <= tiles.columns;
    Expr perTask =
        select(isSmall, max(min(items / sweep.wantedTasks(64), 16), 1), 1);
    Task task(b, sweep.axes, ceilDiv(items, perTask));
    Expr first = task.getNumber() * perTask;
    b.forRange(first, min(first + perTask, items), 1, [&](const Expr &number) {
      Strip block = sweep.enterBlock(task, number / chunks, blockRows);
      sweep.following =
          sweep.locateBlock(min(number / chunks + 1, blocks - 1), blockRows);
      Expr stretch = select(isSplit, tiles.chunk, sweep.columns.size);
      Tile memory =
          states.advanced(select(isSplit, number, task.getWorker()) * floats);
      Strip range =
          Strip(sweep.columns).part(number % chunks * stretch, stretch);
      accumulateBlock(task, sweep, consumer, block, blockRows, range, memory,
                      /*finishes=*/!isSplit);
    });
  }
  if (isSplit.is(false))
    return;

  Task task(b, sweep.axes, select(isSplit, blocks, 0));
  Strip block = sweep.enterBlock(task, task.getNumber(), blockRows);
  forEachPart(b, block, tiles.panel, [&](const Strip &panel, Expr) {
    auto stateOf = [&](const Expr &chunk) {
      Tile memory =
          states.advanced((task.getNumber() * chunks + chunk) * floats);
      return PartialState(task, sweep, consumer, memory, block.begin, panel);
    };
    PartialState first = stateOf(0);
    b.forRange(1, chunks, 1,
               [&](const Expr &chunk) { first.mergeFrom(stateOf(chunk)); });
    first.finish();
  });
}

} // namespace attn::cpu
