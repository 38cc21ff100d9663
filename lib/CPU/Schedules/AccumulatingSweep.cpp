// Shares out among tasks a sweep whose consumer is a kernel.accumulate.

#include "CPU/Prefetch/Streams.h"
#include "CPU/Prepare.h"
#include "CPU/Products/InPlace.h"
#include "CPU/Schedules/BlockAccumulator.h"
#include "CPU/Schedules/Kernels.h"
#include "CPU/Schedules/PartialState.h"
#include "Codegen/Softmax.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace attn::cpu {

/// Whether the columns of neighbouring batch indices alternate in memory, and
/// are live or dead together.
static Expr hasSiblings(const Sweep &sweep, kernel::AccumulateOp consumer) {
  const kernel::Axes &axes = sweep.axes;
  if (sweep.tiles.rowLanes || sweep.batch.axes.empty() || sweep.dots.empty())
    return false;
  Value axis = sweep.batch.axes.back();
  const Sweep::Dot &dot = sweep.dots.front();
  auto loads = findStreamedLoads(sweep, dot.column, Role::Column, dot.depth);
  // The workspace's size cannot depend on the strides of what lies in it.
  if (loads.empty() || !isa<BlockArgument>(loads.front().getMemref()) ||
      (axes.of(axis) &
       (axes.of(consumer.getKeep()) | axes.of(findFill(consumer).unfilled))))
    return false;
  FlatMemory memory(sweep.b, loads.front().getMemref());
  std::optional<Expr> distance = findStride(axes, loads.front(), memory, axis);
  if (!distance)
    return false;
  // Queries, keys and values may alternate too.
  return (*distance > 0) & (*distance <= 3 * dot.depth.size);
}

namespace {

/// The work is cut into *items*: a block of rows, of one batch index and its
/// siblings, and all of the columns. When there are too few rows to share out,
/// an item has one chunk of columns, and a second launch merges the chunks'
/// states in order. That depends on the sizes alone, so results are the same at
/// any thread count.
class AccumulatingSweep {
public:
  AccumulatingSweep(Sweep &sweep, kernel::AccumulateOp consumer);
  void lower();

private:
  Expr countSiblings() const;
  Expr countItemsPerTask(const Expr &items);
  Strip getChunk(const Expr &number) const {
    return Strip(sweep.columns).part(number * tiles.chunk, tiles.chunk);
  }
  /// The first chunk always has a state, which the others merge into.
  Expr hasState(Task &task, const Strip &block, const Expr &chunk) {
    return equal(chunk, 0) | sweep
                                 .classify(task, consumer.getKeep(), block,
                                           getChunk(chunk), Effort::Indices)
                                 .any;
  }
  /// Of a chunk's states.
  Expr offsetOf(const Strip &block, const Expr &chunk) const;
  void runItem(Task &task, const Expr &number);
  void mergeChunks();

  Sweep &sweep;
  kernel::AccumulateOp consumer;
  Emitter &b;
  const Tiles &tiles;
  Expr isInterleaved, chunks, blockRows, blocksPerBatch, blockFloats;
  Tile states;
};

AccumulatingSweep::AccumulatingSweep(Sweep &sweep,
                                     kernel::AccumulateOp consumer)
    : sweep(sweep), consumer(consumer), b(sweep.b), tiles(sweep.tiles),
      isInterleaved(hasSiblings(sweep, consumer)) {
  constexpr int64_t enoughPanels = 64;
  prepareBody(sweep, consumer.getValue());
  chunks = max(ceilDiv(sweep.columns.size, tiles.chunk), 1);
  if (tiles.rowLanes) {
    Expr panels = sweep.batch.size * ceilDiv(sweep.rows.size, tiles.panel);
    chunks = select(panels < enoughPanels, chunks, 1);
  }
  // Loaded lengths may leave most of the work to a few batch indices.
  Expr wanted = sweep.wantedTasks(
      sweep.axes.uses<kernel::LoadOp>(consumer.getKeep()) ? 32 : 4);
  blockRows = sweep.blockRows(sweep.packedDepth() + sweep.width.size,
                              ceilDiv(wanted, chunks));
  blocksPerBatch = ceilDiv(sweep.rows.size, blockRows);
  // Rounding keeps workers off each other's cache lines.
  blockFloats =
      roundUp(blockRows * PartialState::floatsPerRow(sweep, consumer), 32);
}

/// As many as leave each worker a few items.
Expr AccumulatingSweep::countSiblings() const {
  if (isInterleaved.is(false))
    return 1;
  Expr length = max(sweep.batch.extents.back(), 1);
  Expr spare =
      sweep.batch.size * blocksPerBatch * chunks / sweep.wantedTasks(2);
  Expr groups = ceilDiv(length, max(min(spare, Siblings::limit), 1));
  return select(isInterleaved, ceilDiv(length, groups), 1);
}

Expr AccumulatingSweep::countItemsPerTask(const Expr &items) {
  // In multiply-adds, of which a core does about 50,000 in a microsecond. Each
  // row and each score also costs a few dozen.
  constexpr int64_t worthWaking = 450'000, worthBalancing = 10'000'000;
  Expr work = sweep.batch.size *
              roundUp(sweep.rows.size, std::max<int64_t>(tiles.panel, 4)) *
              (sweep.columns.size + 16) *
              (sweep.packedDepth() + sweep.width.size + 16);
  // Equal shares keep each worker's prefetches and results in its own cache.
  Expr workers = sweep.wantedTasks(1);
  Expr isShortAndEven = (work < worthBalancing * workers) &
                        equal(blocksPerBatch * chunks, 1) &
                        !sweep.axes.uses<kernel::LoadOp>(consumer.getKeep());
  // A task costs a few hundred cycles to start.
  Expr isSmall =
      sweep.dots.empty() ? true : sweep.columns.size <= tiles.columns;
  Expr usual = select(isSmall, min(items / sweep.wantedTasks(64), 16), 1);
  return select(work < worthWaking, items,
                select(isShortAndEven, ceilDiv(items, workers), usual));
}

Expr AccumulatingSweep::offsetOf(const Strip &block, const Expr &chunk) const {
  Expr number =
      sweep.getBatchPosition() * blocksPerBatch + block.begin / blockRows;
  return (number * chunks + chunk) * blockFloats;
}

void AccumulatingSweep::runItem(Task &task, const Expr &number) {
  Strip block = sweep.enterBlock(task, number / chunks, blockRows);
  sweep.following = sweep.locateBlock(
      min(number / chunks + 1, sweep.blockCount(blockRows) - 1), blockRows);
  Expr chunk = number % chunks, isSplit = chunks > 1;
  Strip range = getChunk(chunk);
  range.count = select(isSplit, range.count, sweep.columns.size);
  // States that are finished at once are the worker's own.
  Tile memory = states.advanced(
      select(isSplit, offsetOf(block, chunk),
             task.getWorker() * sweep.siblings.getMost() * blockFloats));
  Expr siblingFloats =
      select(isSplit, blocksPerBatch * chunks, 1) * blockFloats;
  b.ifThen(hasState(task, block, chunk), [&] {
    accumulateBlock(task, sweep, consumer, block, blockRows, range, memory,
                    siblingFloats, /*finishes=*/!isSplit);
  });
}

void AccumulatingSweep::mergeChunks() {
  Task task(b, sweep.axes, select(chunks > 1, sweep.blockCount(blockRows), 0));
  Strip block = sweep.enterBlock(task, task.getNumber(), blockRows);
  auto stateOf = [&](const Strip &panel, const Expr &chunk) {
    return PartialState(task, sweep, consumer,
                        states.advanced(offsetOf(block, chunk)), block.begin,
                        panel);
  };
  forEachPart(b, block, tiles.panel, [&](const Strip &panel, Expr) {
    PartialState first = stateOf(panel, 0);
    b.forRange(1, chunks, 1, [&](const Expr &chunk) {
      b.ifThen(hasState(task, block, chunk),
               [&] { first.mergeFrom(stateOf(panel, chunk)); });
    });
    first.finish();
  });
}

void AccumulatingSweep::lower() {
  Expr siblings = countSiblings();
  Expr count = select(chunks > 1, sweep.blockCount(blockRows) * chunks,
                      b(kernel::WorkersOp::create(b)) * siblings);
  states = Tile(memref::AllocOp::create(
      b, MemRefType::get(ShapedType::kDynamic, b.getF32Type()),
      b.value(count * blockFloats)));
  {
    llvm::SaveAndRestore together(sweep.siblings,
                                  Siblings(sweep.batch, siblings));
    Expr items = sweep.blockCount(blockRows) * chunks;
    Expr perTask = max(countItemsPerTask(items), 1);
    Task task(b, sweep.axes, ceilDiv(items, perTask));
    Expr first = task.getNumber() * perTask;
    b.forRange(first, min(first + perTask, items), 1,
               [&](const Expr &number) { runItem(task, number); });
  }
  if (!chunks.is(1))
    mergeChunks();
}

} // namespace

void lowerAccumulatingSweep(Sweep &sweep, kernel::AccumulateOp consumer) {
  AccumulatingSweep(sweep, consumer).lower();
}

} // namespace attn::cpu
