#include "CPU/Prefetch/PrefetchQueue.h"

#include "CPU/CPUOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace attn::cpu {

PrefetchQueue::PrefetchQueue(Task &task, const Sweep &sweep,
                             const Streams &streams)
    : task(task), sweep(sweep), streams(streams), next(task.b, 0) {
  queue = task.scratch(task.b.getIndexType(),
                       ringSize() * std::ssize(streams.getBytes()));
}

int64_t PrefetchQueue::ringSize() const {
  // A sibling's share may start and end in the middle of a line.
  int64_t margin = sweep.siblings.getMost().is(1) ? 0 : 2 * Siblings::limit;
  return static_cast<int64_t>(
      llvm::PowerOf2Ceil(streams.getCapacity() + margin));
}

void PrefetchQueue::fillAfter(const Strip &current, const Expr &isLast) const {
  if (streams.empty())
    return;
  auto [batch, some] = streams.after(current, isLast);
  // Each sibling takes its share of all their lines, in the order of memory.
  Expr siblings = sweep.siblings.countFrom(batch);
  Expr skipped = min(sweep.siblings.getCurrent(), siblings - 1) * some.count;
  Expr first = skipped / siblings;
  Strip share(*some.group, some.begin + first,
              ceilDiv(skipped + some.count, siblings) - first);
  size_t count = streams.getBytes().size();
  task.b.forRange(0, siblings, 1, [&](const Expr &sibling) {
    SmallVector<Tile> entries;
    for (size_t i = 0; i < count; ++i)
      entries.push_back(
          queue.advanced(sibling * count + i)
              .along(share.getRole(), siblings * count, share.begin));
    streams.forEachLine(task, {batch, share}, sibling,
                        [&](Point &at, ArrayRef<Expr> starts) {
                          for (auto [entry, start] : llvm::zip(entries, starts))
                            at.write(entry, start);
                        });
  });
  next.set(skipped % siblings * PrefetchOp::whole);
}

void PrefetchQueue::takeLike(int64_t elements, const Expr &slowness) const {
  int64_t perLine = streams.countElements();
  if (perLine == 0)
    return;
  auto parts = static_cast<int64_t>(llvm::bit_floor<uint64_t>(
      std::clamp<int64_t>(perLine / elements, 1, 32)));
  Emitter &b = task.b;
  Expr advance = b.make<arith::ShRUIOp>(b.value(PrefetchOp::whole / parts),
                                        b.value(slowness));
  for (int64_t taken = 0; taken < elements; taken += perLine)
    PrefetchOp::create(b, queue.getBuffer(), next.getSlot(), b.value(advance),
                       streams.getBytes(), parts, ringSize());
}

} // namespace attn::cpu
