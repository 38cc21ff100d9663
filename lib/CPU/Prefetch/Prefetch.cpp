#include "CPU/Passes.h"
#include "CPU/Prefetch/Streams.h"

using namespace mlir;

namespace attn::cpu {

#define GEN_PASS_DEF_PREFETCH
#include "CPU/Passes.h.inc"

using llvm::divideCeilSigned;

static constexpr int64_t wholePiece = PrefetchOp::whole;

namespace {

/// Pieces of memory that are needed soon, the most urgent on top. Each trip of
/// a micro-kernel prefetches a few cache lines of them: a processor drops most
/// of a longer burst, or stalls on it.
class PrefetchStack {
public:
  PrefetchStack(Task &task, const Streams &lower, const Streams &upper);

  /// Starts again with just these lines of the lower streams.
  void setLower(const Streams::Lines &some) const;
  /// Puts these lines of the upper streams on top, in place of earlier ones.
  void setUpper(const Streams::Lines &some) const;

private:
  int64_t countPieces(const Streams &streams) const;
  void push(const Streams &streams, const Streams::Lines &some,
            const Expr &onto) const;

  Task &task;
  Streams lower, upper;
  /// Zero if there are no streams.
  int64_t pieceBytes = 0;
  /// The stack grows down from this entry, where prefetching comes to rest.
  int64_t bottom = 0;
  Tile entries;
  /// Positions as in cpu.prefetch.
  Variable top, topOfLower;
};

} // namespace

PrefetchStack::PrefetchStack(Task &task, const Streams &lower,
                             const Streams &upper)
    : task(task), lower(lower), upper(upper), top(task.b, 0),
      topOfLower(task.b, 0) {
  constexpr int64_t largestPiece = 256;
  int64_t longest = 0;
  for (const Streams *streams : {&lower, &upper})
    for (int64_t bytes : streams->getBytes())
      longest = std::max(longest, bytes);
  if (longest == 0)
    return;
  pieceBytes =
      divideCeilSigned(longest, divideCeilSigned(longest, largestPiece));
  for (const Streams *streams : {&lower, &upper})
    bottom += streams->getCapacity() * countPieces(*streams);

  Emitter &b = task.b;
  entries = task.scratch(b.getIndexType(), llvm::NextPowerOf2(bottom));
  // Its own address is sure to be mapped and cached.
  entries.advanced(bottom).store(
      b, b.make<memref::ExtractAlignedPointerAsIndexOp>(entries.getBuffer()));
  top.set(bottom * wholePiece);
  topOfLower.set(bottom * wholePiece);
  QueueOp::create(b, entries.getBuffer(), top.getSlot(), pieceBytes, bottom);
}

int64_t PrefetchStack::countPieces(const Streams &streams) const {
  int64_t count = 0;
  for (int64_t bytes : streams.getBytes())
    count += divideCeilSigned(bytes, pieceBytes);
  return count;
}

void PrefetchStack::push(const Streams &streams, const Streams::Lines &some,
                         const Expr &onto) const {
  if (streams.empty())
    return top.set(onto);
  const Strip &strip = some.strip;
  int64_t perLine = countPieces(streams);
  Expr first = onto / wholePiece - strip.count * perLine;
  SmallVector<Tile> slots;
  for (int64_t i = 0; i < perLine; ++i)
    slots.push_back(entries.advanced(first + i).along(strip.getRole(), perLine,
                                                      strip.begin));
  streams.forEachLine(task, some, 0, [&](Point &at, ArrayRef<Expr> starts) {
    const Tile *slot = slots.begin();
    for (auto [start, bytes] : llvm::zip(starts, streams.getBytes()))
      for (int64_t offset = 0; offset < bytes; offset += pieceBytes)
        at.write(*slot++,
                 start + std::clamp<int64_t>(bytes - pieceBytes, 0, offset));
  });
  top.set(first * wholePiece);
}

void PrefetchStack::setLower(const Streams::Lines &some) const {
  push(lower, some, bottom * wholePiece);
  topOfLower.set(top.get());
}

void PrefetchStack::setUpper(const Streams::Lines &some) const {
  push(upper, some, min(max(top.get(), topOfLower.get()), bottom * wholePiece));
}

/// The lines to fetch while a tile is at work: the next tile's, or the next
/// block's first if all later columns are surely dead.
static Streams::Lines findNextTile(Task &task, const Sweep &sweep,
                                   const Streams &streams, PrepareTileOp op) {
  Strip tile = sweep.getStrip(op);
  if (!sweep.hasSums())
    return streams.after(tile, /*isLast=*/false);
  Expr first = min(tile.end(), sweep.columns.size - 1);
  Strip rest(sweep.columns, first, sweep.columns.size - first);
  return streams.after(tile, (tile.end() >= sweep.columns.size) |
                                 !sweep.mayBeLive(task, sweep.block, rest));
}

/// For operands that are packed, and so are needed all at once.
static void prefetchFromStack(Task &task, const Sweep &sweep) {
  Streams ofColumns = Streams::ofColumns(sweep);
  Streams urgent =
      sweep.hasSums() ? Streams::ofRows(sweep) : Streams::ofStores(sweep);
  PrefetchStack stack(task, ofColumns, urgent);
  sweep.forEachStep<PrepareTileOp>(task, [&](PrepareTileOp op) {
    stack.setLower(findNextTile(task, sweep, ofColumns, op));
    if (!sweep.hasSums())
      stack.setUpper({sweep.batchPosition, sweep.getStrip(op)});
  });
  sweep.forEachStep<PreparePanelOp>(task, [&](PreparePanelOp op) {
    Strip panel = sweep.getStrip(op);
    stack.setUpper(urgent.after(panel, panel.end() >= sweep.block.end()));
  });
}

/// For operands that are read in place, by loops that can prefetch at the pace
/// at which they read.
static void prefetchFromQueue(Task &task, const Sweep &sweep) {
  Emitter &b = task.b;
  Streams streams = Streams::ofColumns(sweep);
  if (streams.empty())
    return;
  // A sibling's share may start and end in the middle of a line.
  int64_t margin = sweep.mostSiblings.is(1) ? 0 : 2 * Sweep::siblingLimit;
  uint64_t ringSize = llvm::PowerOf2Ceil(streams.getCapacity() + margin);
  size_t count = streams.getBytes().size();
  Tile queue = task.scratch(b.getIndexType(), ringSize * count);
  Variable next(b, 0);
  QueueOp::create(b, queue.getBuffer(), next.getSlot(), streams.getBytes(),
                  ringSize);

  sweep.forEachStep<PrepareTileOp>(task, [&](PrepareTileOp op) {
    auto [batch, some] = findNextTile(task, sweep, streams, op);
    // Each sibling takes its share of all their lines, in the order of memory.
    Expr siblings = sweep.countSiblings(batch);
    Expr skipped = min(sweep.sibling, siblings - 1) * some.count;
    Expr first = skipped / siblings;
    Strip share(*some.group, some.begin + first,
                ceilDiv(skipped + some.count, siblings) - first);
    b.forRange(0, siblings, 1, [&](const Expr &sibling) {
      SmallVector<Tile> entries;
      for (size_t i = 0; i < count; ++i)
        entries.push_back(
            queue.advanced(sibling * count + i)
                .along(share.getRole(), siblings * count, share.begin));
      streams.forEachLine(
          task, {batch, share}, sibling, [&](Point &at, ArrayRef<Expr> starts) {
            for (auto [entry, start] : llvm::zip(entries, starts))
              at.write(entry, start);
          });
    });
    next.set(skipped % siblings * wholePiece);
  });
}

namespace {

struct PrefetchPass : impl::PrefetchBase<PrefetchPass> {
  void runOnOperation() override {
    forEachBlock(getOperation(), /*isScheduled=*/true,
                 [](Task &task, Sweep &sweep) {
                   if (sweep.hasUpdates())
                     (sweep.tiles.rowLanes ? prefetchFromStack
                                           : prefetchFromQueue)(task, sweep);
                 });
  }
};

} // namespace

} // namespace attn::cpu
