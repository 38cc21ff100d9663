// Shares out among tasks a walk whose rows are independent, and its merge.

#include "CPU/Prefetch/Streams.h"
#include "CPU/Prepare.h"
#include "CPU/Products/InPlace.h"
#include "CPU/Schedules/BlockWalker.h"
#include "CPU/Schedules/Kernels.h"

using namespace mlir;

namespace attn::cpu {

/// Whether the columns of neighbouring batch indices alternate in memory, and
/// are live or dead together.
static Expr hasSiblings(const Sweep &sweep) {
  const kernel::Axes &axes = sweep.axes;
  if (sweep.tiles.rowLanes || sweep.batch.axes.empty() || sweep.dots.empty())
    return false;
  Value axis = sweep.batch.axes.back();
  const Sweep::Dot &dot = sweep.dots.front();
  auto loads = findStreamedLoads(sweep, dot.column, Role::Column, dot.depth);
  // The workspace's size cannot depend on the strides of what lies in it.
  if (loads.empty() || !isa<BlockArgument>(loads.front().getMemref()) ||
      (axes.of(axis) & axes.of(sweep.program.predicates.getAll())))
    return false;
  FlatMemory memory(sweep.b, loads.front().getMemref());
  std::optional<Expr> distance = findStride(axes, loads.front(), memory, axis);
  if (!distance)
    return false;
  // Queries, keys and values may alternate too.
  return (*distance > 0) & (*distance <= 3 * dot.depth.size);
}

static Strip getChunk(const Sweep &sweep, const Expr &number) {
  return Strip(sweep.columns)
      .part(number * sweep.tiles.chunk, sweep.tiles.chunk);
}

static bool hasLoadedPredicate(const Sweep &sweep) {
  return sweep.axes.uses<kernel::LoadOp>(sweep.program.predicates.live);
}

/// As many as leave each worker a few items.
static Expr countSiblings(const Sweep &sweep, const Expr &isInterleaved,
                          const Expr &items) {
  if (isInterleaved.is(false))
    return 1;
  Expr length = max(sweep.batch.extents.back(), 1);
  Expr spare = items / sweep.wantedTasks(2);
  Expr groups = ceilDiv(length, max(min(spare, Siblings::limit), 1));
  return select(isInterleaved, ceilDiv(length, groups), 1);
}

static Expr countItemsPerTask(const Sweep &sweep, const Expr &items,
                              const Expr &blockRows) {
  // In multiply-adds, of which a core does about 50,000 in a microsecond. Each
  // row and each score also costs a few dozen.
  constexpr int64_t worthWaking = 450'000, worthBalancing = 10'000'000;
  const Tiles &tiles = sweep.tiles;
  Expr work = sweep.batch.size *
              roundUp(sweep.rows.size, std::max<int64_t>(tiles.panel, 4)) *
              (sweep.columns.size + 16) *
              (sweep.packedDepth() + sweep.totalWidth() + 16);
  // Equal shares keep each worker's prefetches and results in its own cache.
  Expr workers = sweep.wantedTasks(1);
  Expr isShortAndEven =
      (work < worthBalancing * workers) &
      equal(ceilDiv(sweep.rows.size, blockRows) * sweep.parts.size, 1) &
      !hasLoadedPredicate(sweep);
  // A task costs a few hundred cycles to start.
  Expr isSmall =
      sweep.dots.empty() ? true : sweep.columns.size <= tiles.columns;
  Expr usual = select(isSmall, min(items / sweep.wantedTasks(64), 16), 1);
  return select(work < worthWaking, items,
                select(isShortAndEven, ceilDiv(items, workers), usual));
}

/// An *item* is a block of rows, of one batch index and its siblings, and
/// either all of the columns or one chunk of them.
static void runItem(Task &task, Sweep &sweep, const Expr &number,
                    const Expr &blockRows) {
  Emitter &b = task.b;
  const Expr &chunks = sweep.parts.size;
  Strip block = sweep.enterBlock(task, number / chunks, blockRows);
  sweep.following = sweep.locateBlock(
      min(number / chunks + 1, sweep.blockCount(blockRows) - 1), blockRows);
  sweep.part = number % chunks;
  Strip range = getChunk(sweep, sweep.part);
  // The merge asks the same of each panel.
  Variable isNeeded(b, chunks <= 1, b.getI1Type());
  b.ifThen(chunks > 1, [&] {
    forEachPart(b, block, sweep.tiles.panel, [&](const Strip &panel, Expr) {
      Expr isLive = sweep.mayBeLive(task, panel, range);
      isNeeded.set(isNeeded.get() | isLive);
    });
  });
  range.count = select(chunks > 1, range.count, sweep.columns.size);
  b.ifThen(isNeeded.get(),
           [&] { walkBlock(task, sweep, block, blockRows, range); });
}

void lowerAccumulatingSweep(Sweep &sweep) {
  Expr isInterleaved = hasSiblings(sweep);
  prepareBody(sweep);
  // Loaded lengths may leave most of the work to a few batch indices.
  Expr wanted = sweep.wantedTasks(hasLoadedPredicate(sweep) ? 32 : 4);
  Expr blockRows = sweep.blockRows(sweep.packedDepth() + sweep.totalWidth(),
                                   ceilDiv(wanted, sweep.parts.size));
  auto countItems = [&] {
    return sweep.blockCount(blockRows) * sweep.parts.size;
  };
  sweep.siblings =
      Siblings(sweep.batch, countSiblings(sweep, isInterleaved, countItems()));
  Expr items = countItems();
  Expr perTask = max(countItemsPerTask(sweep, items, blockRows), 1);
  Task task(sweep.b, sweep.axes, ceilDiv(items, perTask));
  Expr first = task.getNumber() * perTask;
  sweep.b.forRange(
      first, min(first + perTask, items), 1,
      [&](const Expr &number) { runItem(task, sweep, number, blockRows); });
}

void lowerMergingSweep(Sweep &sweep) {
  Emitter &b = sweep.b;
  // The parts' states lie along their width.
  sweep.tiles.rowLanes = 0;
  int64_t rows = sweep.tiles.panel;
  Task task(b, sweep.axes,
            select(sweep.parts.size > 0, sweep.blockCount(rows), 0));
  Strip panel = sweep.enterBlock(task, task.getNumber(), rows);
  Tile memory =
      task.scratch(b.getF32Type(), rows * States::floatsPerRow(sweep));
  States states = States::ofPanel(task, sweep, memory, panel.begin, panel);
  states.clear();
  b.forRange(0, sweep.parts.size, 1, [&](const Expr &part) {
    b.ifThen(sweep.mayBeLive(task, panel, getChunk(sweep, part)), [&] {
      states.merge([&](Point &at, const tile::Reduction &sum) {
        at.bind(sweep.parts, part);
        return at[sum.term];
      });
    });
  });
  states.finish();
}

} // namespace attn::cpu
