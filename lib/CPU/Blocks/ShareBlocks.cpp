#include "CPU/Blocks/Kernels.h"
#include "CPU/Passes.h"
#include "CPU/Prefetch/Streams.h"
#include "CPU/Products/Packing.h"
#include "CPU/Products/StreamedProducts.h"
#include "Codegen/TileSizes.h"

using namespace mlir;

namespace attn::cpu {

#define GEN_PASS_DEF_SHAREBLOCKS
#include "CPU/Passes.h.inc"

//===----------------------------------------------------------------------===//
// The size and the order of blocks
//===----------------------------------------------------------------------===//

static Expr packedDepth(const Sweep &sweep) {
  Expr total = 0;
  for (const Sweep::Dot &dot : sweep.dots)
    total = total +
            (sweep.isBlocked(dot) ? sweep.tiles.depthBlock : dot.depth.size);
  return total;
}

Expr floatsPerRow(const Sweep &sweep) {
  Expr total = packedDepth(sweep);
  for (const tile::Reduction &sum : sweep.program.reductions)
    if (sum.isWide())
      total = total + sweep.widthOf(sum).size;
  return total;
}

Expr cachedPanels(const Tiles &tiles, const Expr &floats) {
  return tiles.blockBytes / (max(floats, 16) * (4 * tiles.panel));
}

/// Enough tasks for the workers to even out their loads.
static Expr wantedTasks(const Sweep &sweep, int64_t perWorker) {
  Expr workers = sweep.b(kernel::WorkersOp::create(sweep.b));
  return select(workers > 1, workers * perWorker, 1);
}

/// As many rows as the cache holds at `floats` each, and few enough that there
/// are about `wantedBlocks` in all batches together.
static Expr chooseBlockRows(const Sweep &sweep, const Expr &floats,
                            const Expr &wantedBlocks) {
  // Below this many panels, packing a tile costs more than balance gains.
  constexpr int64_t worthwhile = 8;
  Expr panels = max(ceilDiv(sweep.rows.size, sweep.tiles.panel), 1);
  Expr allPanels = panels * sweep.batch.size;
  Expr balanced =
      max(ceilDiv(allPanels, wantedBlocks),
          min(ceilDiv(allPanels, wantedTasks(sweep, 1)), worthwhile));
  Expr cached = cachedPanels(sweep.tiles, floats);
  Expr blocks = ceilDiv(panels, max(min(cached, balanced), 1));
  return ceilDiv(panels, blocks) * sweep.tiles.panel;
}

static Expr countBlocks(const Sweep &sweep) {
  Expr batches = sweep.batch.size;
  if (!sweep.mostSiblings.is(1)) {
    Expr length = max(sweep.batch.extents.back(), 1);
    batches = batches / length * ceilDiv(length, sweep.mostSiblings);
  }
  return batches * ceilDiv(sweep.rows.size, sweep.blockRows);
}

static Sweep::Place locateBlock(const Sweep &sweep, const Expr &number) {
  Expr blocks = max(ceilDiv(sweep.rows.size, sweep.blockRows), 1);
  Expr batch = number / blocks;
  if (const Expr &most = sweep.mostSiblings; !most.is(1)) {
    Expr length = max(sweep.batch.extents.back(), 1);
    Expr groups = ceilDiv(length, most);
    batch = batch / groups * length + batch % groups * most;
  }
  // Later rows tend to see more columns, and long tasks should start first.
  return {batch, (blocks - 1 - number % blocks) * sweep.blockRows};
}

static void enterBlock(Sweep &sweep, const Expr &number) {
  Sweep::Place place = locateBlock(sweep, number);
  sweep.batchPosition = place.batch;
  sweep.block = Strip(sweep.rows).part(place.row, sweep.blockRows);
}

//===----------------------------------------------------------------------===//
// A walk whose rows are independent
//===----------------------------------------------------------------------===//

/// Whether the columns of neighbouring batch indices alternate in memory, and
/// are live or dead together.
static Expr hasSiblings(const Sweep &sweep) {
  const kernel::AxisInfo &axes = sweep.axes;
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

static bool hasLoadedPredicate(const Sweep &sweep) {
  return sweep.axes.uses<kernel::LoadOp>(sweep.program.predicates.live);
}

/// As many as leave each worker a few items.
static Expr chooseSiblings(const Sweep &sweep, const Expr &items) {
  Expr isInterleaved = hasSiblings(sweep);
  if (isInterleaved.is(false))
    return 1;
  Expr length = max(sweep.batch.extents.back(), 1);
  Expr spare = items / wantedTasks(sweep, 2);
  Expr groups = ceilDiv(length, max(min(spare, Sweep::siblingLimit), 1));
  return select(isInterleaved, ceilDiv(length, groups), 1);
}

static Expr countItemsPerTask(const Sweep &sweep, const Expr &items) {
  // In multiply-adds, of which a core does about 50,000 in a microsecond. Each
  // row and each score also costs a few dozen.
  constexpr int64_t worthWaking = 450'000, worthBalancing = 10'000'000;
  const Tiles &tiles = sweep.tiles;
  Expr work = sweep.batch.size *
              roundUp(sweep.rows.size, std::max<int64_t>(tiles.panel, 4)) *
              (sweep.columns.size + 16) * (floatsPerRow(sweep) + 16);
  // Equal shares keep each worker's prefetches and results in its own cache.
  Expr workers = wantedTasks(sweep, 1);
  Expr isShortAndEven =
      (work < worthBalancing * workers) &
      equal(ceilDiv(sweep.rows.size, sweep.blockRows) * sweep.parts.size, 1) &
      !hasLoadedPredicate(sweep);
  // A task costs a few hundred cycles to start.
  Expr isSmall =
      sweep.dots.empty() ? true : sweep.columns.size <= tiles.columns;
  Expr usual = select(isSmall, min(items / wantedTasks(sweep, 64), 16), 1);
  return select(work < worthWaking, items,
                select(isShortAndEven, ceilDiv(items, workers), usual));
}

/// An *item* is a block of rows, of one batch index and its siblings, and
/// either all of the columns or one chunk of them.
static void emitItem(Task &task, Sweep &sweep, const Expr &number) {
  Emitter &b = task.b;
  const Expr &chunks = sweep.parts.size;
  enterBlock(sweep, number / chunks);
  sweep.following =
      locateBlock(sweep, min(number / chunks + 1, countBlocks(sweep) - 1));
  sweep.part = number % chunks;
  Strip chunk = sweep.getChunk(sweep.part);
  sweep.range =
      chunk.withCount(select(chunks > 1, chunk.count, sweep.columns.size));
  if (chunks.is(1) || sweep.program.predicates.live.empty())
    return sweep.emitBlock();

  // The merge asks the same of each panel.
  Variable isNeeded(b, chunks <= 1);
  b.ifThen(chunks > 1, [&] {
    task.enterBatch(sweep.batch, sweep.batchPosition);
    forEachPart(b, sweep.block, sweep.tiles.panel, [&](const Strip &panel) {
      Expr isLive = sweep.mayBeLive(task, panel, chunk);
      isNeeded.set(isNeeded.get() | isLive);
    });
  });
  b.ifThen(isNeeded.get(), [&] { sweep.emitBlock(); });
}

static void shareWalk(Sweep &sweep) {
  // Loaded lengths may leave most of the work to a few batch indices.
  Expr wanted = wantedTasks(sweep, hasLoadedPredicate(sweep) ? 32 : 4);
  sweep.blockRows = chooseBlockRows(sweep, floatsPerRow(sweep),
                                    ceilDiv(wanted, sweep.parts.size));
  sweep.mostSiblings =
      chooseSiblings(sweep, countBlocks(sweep) * sweep.parts.size);
  Expr items = countBlocks(sweep) * sweep.parts.size;
  Expr perTask = max(countItemsPerTask(sweep, items), 1);
  auto emitTask = [&](Task &task, const Expr &number) {
    Expr first = number * perTask;
    sweep.b.forRange(first, min(first + perTask, items), 1,
                     [&](const Expr &item) { emitItem(task, sweep, item); });
  };
  Task::launch(sweep.b, sweep.axes, ceilDiv(items, perTask), emitTask);
}

//===----------------------------------------------------------------------===//
// Other sweeps
//===----------------------------------------------------------------------===//

/// Long enough for the hardware to prefetch.
static Expr streamedBlockRows(const Sweep &sweep) {
  constexpr int64_t longest = 2048;
  Expr batches = max(sweep.batch.size, 1), rows = max(sweep.rows.size, 1);
  Expr tasks = roundUp(ceilDiv(rows, longest) * batches, wantedTasks(sweep, 1));
  return roundUp(
      ceilDiv(rows, ceilDiv(tasks, batches)),
      std::max(streamedVectors * sweep.tiles.lanes, sweep.tiles.panel));
}

static void shareStoringSweep(Sweep &sweep) {
  const Tiles &tiles = sweep.tiles;
  // Each task packs operands again, so even work is cut as little as it can be.
  Expr isDeep = false;
  for (const Sweep::Dot &dot : sweep.dots)
    isDeep = isDeep | (dot.depth.size > tiles.wholeDepth);
  Expr wanted =
      sweep.program.needsProducts
          ? wantedTasks(sweep, 4)
          : select(isDeep, wantedTasks(sweep, 1), wantedTasks(sweep, 2));

  // Columns are independent, so they are cut before the rows are.
  Expr tileCount = max(ceilDiv(sweep.columns.size, tiles.columns), 1);
  Expr packed = chooseBlockRows(sweep, max(packedDepth(sweep), tiles.columns),
                                ceilDiv(wanted, tileCount));
  sweep.blockRows =
      select(shouldStream(sweep), streamedBlockRows(sweep), packed);
  Expr blocks = countBlocks(sweep);
  Expr cuts = ceilDiv(wanted, max(blocks, 1));
  Expr share = max(roundUp(ceilDiv(sweep.columns.size, cuts), tiles.group),
                   tiles.columns);
  Expr shares = ceilDiv(sweep.columns.size, share);
  Task::launch(sweep.b, sweep.axes, blocks * shares, [&](Task &, Expr number) {
    SmallVector<Expr> digits = delinearize(number, {0, shares});
    enterBlock(sweep, digits[0]);
    sweep.range = Strip(sweep.columns).part(digits[1] * share, share);
    sweep.emitBlock();
  });
}

/// For a merge or for checks, which have no operands to keep in the cache.
static void shareEvenly(Sweep &sweep, int64_t blockRows) {
  sweep.blockRows = blockRows;
  Expr count = select(sweep.parts.size > 0, countBlocks(sweep), 0);
  Task::launch(sweep.b, sweep.axes, count, [&](Task &, Expr number) {
    enterBlock(sweep, number);
    sweep.emitBlock();
  });
}

static void shareSweep(Sweep &sweep) {
  if (!sweep.program.walk)
    shareEvenly(sweep, sweep.tiles.panel);
  else if (sweep.tiles.tasks > 0)
    shareSummingSweep(sweep);
  else if (sweep.hasSums())
    shareWalk(sweep);
  else if (!sweep.hasUpdates())
    shareEvenly(sweep, sweep.tiles.columns);
  else
    shareStoringSweep(sweep);
}

namespace {

struct ShareBlocksPass : impl::ShareBlocksBase<ShareBlocksPass> {
  using Base::Base;

  void runOnOperation() override {
    int64_t number = 0;
    auto share = [&](Emitter &b, Operation *op, const Tiles &tiles) {
      if (auto loop = dyn_cast<kernel::LoopOp>(op)) {
        lowerLoop(b, loop, tiles);
      } else {
        Sweep sweep(b, cast<kernel::SweepOp>(op), tiles);
        sweep.survey = survey ? std::optional(number) : std::nullopt;
        shareSweep(sweep);
      }
      // `--explain` counts a merge with the sweep before it.
      number += op->getRegion(0).getOps<tile::MergeOp>().empty();
    };
    if (failed(replaceKernels<Tiles>(getOperation(), "attn-cpu-choose-tiles",
                                     share)))
      signalPassFailure();
  }
};

} // namespace

} // namespace attn::cpu
