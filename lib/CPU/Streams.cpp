#include "CPU/Prefetch.h"

#include "CPU/Lanes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace attn::cpu {

static constexpr int64_t whole = kernel::PrefetchOp::whole;

SmallVector<kernel::LoadOp> findStreamedLoads(const Sweep &sweep, Value operand,
                                              Role lines,
                                              const AxisGroup &along) {
  const kernel::Axes &axes = sweep.axes;
  auto gathers = [&](Value index) {
    bool found = false;
    axes.walkBack(index, [&](Value part) {
      found |=
          part.getDefiningOp<kernel::LoadOp>() && axes.varies(part, along.role);
      return !found;
    });
    return found;
  };
  return llvm::filter_to_vector(
      loadsBehind(axes, operand), [&](kernel::LoadOp load) {
        return !along.axes.empty() && axes.varies(load, lines) &&
               axes.isContiguousAlong(load, along.axes.back()) &&
               llvm::none_of(load.getIndices(), gathers);
      });
}

/// Zero for long or broken stretches, which are left to the hardware.
static int64_t streamedLength(const AxisGroup &along) {
  constexpr int64_t longest = 640;
  int64_t length = along.size.getConstant().value_or(0);
  return along.axes.size() == 1 && length <= longest ? length : 0;
}

static int64_t bytesPerElement(Value memref) {
  return getElementTypeOrSelf(memref).getIntOrFloatBitWidth() / 8;
}

void Lookahead::addStreams(const Sweep &sweep, Value operand, Role lines,
                           const AxisGroup &along,
                           SmallVectorImpl<Stream> &streams) {
  if (int64_t length = streamedLength(along))
    for (kernel::LoadOp load : findStreamedLoads(sweep, operand, lines, along))
      streams.push_back(
          {load.getMemref(), load.getIndices(), &along, 0, length});
}

void Lookahead::addStores(const Sweep &sweep, const Strip &along,
                          int64_t length, SmallVectorImpl<Stream> &streams) {
  const kernel::Axes &axes = sweep.axes;
  if (length == 0 || along.group->axes.empty())
    return;
  kernel::Axes::Set unknown = along.getRole() == Role::Width
                                  ? axes.of(Role::Column) | axes.of(Role::Width)
                                  : 0;
  for (Value axis : along.group->axes)
    unknown &= ~axes.of(axis);
  for (auto store : axes.getBody().getOps<kernel::StoreOp>()) {
    ValueRange indices = store.getIndices();
    if (!indices.empty() && indices.back() == along.group->axes.back() &&
        store.getMemref().getType().isLastDimUnitStride() &&
        llvm::none_of(indices, [&](Value index) {
          return axes.uses<kernel::LoadOp>(index) || (axes.of(index) & unknown);
        }))
      streams.push_back(
          {store.getMemref(), indices, along.group, along.begin, length});
  }
}

Lookahead Lookahead::ofStores(Task &task, const Sweep &sweep,
                              const Strip &block) {
  // As many rows as a block is likely to have.
  constexpr int64_t usual = 256;
  SmallVector<Stream> streams;
  addStores(sweep, block,
            std::min(usual, sweep.rows.size.getConstant().value_or(usual)),
            streams);
  return {task, sweep, sweep.columns, sweep.tiles.columns, streams};
}

Lookahead Lookahead::ofColumns(Task &task, const Sweep &sweep, Value values) {
  SmallVector<Stream> streams;
  for (const Sweep::Dot &dot : sweep.dots)
    addStreams(sweep, dot.column, Role::Column, dot.depth, streams);
  addStreams(sweep, values, Role::Column, sweep.width, streams);
  return {task, sweep, sweep.columns, sweep.tiles.columns, streams};
}

Lookahead Lookahead::ofRows(Task &task, const Sweep &sweep) {
  SmallVector<Stream> streams;
  for (const Sweep::Dot &dot : sweep.dots)
    addStreams(sweep, dot.row, Role::Row, dot.depth, streams);
  for (auto sum : sweep.axes.getBody().getOps<kernel::AccumulateOp>())
    if (const AxisGroup &width = sweep.widthOf(sum); !sum.getTransposed())
      addStores(sweep, width, streamedLength(width), streams);
  return {task, sweep, sweep.rows, sweep.tiles.panel, streams};
}

Lookahead::Lookahead(Task &task, const Sweep &sweep, const AxisGroup &lines,
                     int64_t capacity, SmallVector<Stream> streams)
    : task(task), sweep(sweep), lines(lines), capacity(capacity),
      streams(std::move(streams)), next(task.b, 0), end(task.b, 0) {
  queue = task.scratch(task.b.getIndexType(),
                       ringSize() * std::ssize(this->streams));
}

int64_t Lookahead::ringSize() const {
  // A sibling's share may start and end in the middle of a line.
  int64_t margin = sweep.siblings.getMost().is(1) ? 0 : 2 * Siblings::limit;
  return static_cast<int64_t>(llvm::PowerOf2Ceil(capacity + margin));
}

void Lookahead::fillAfter(const Strip &current, const Expr &isLast) const {
  if (streams.empty())
    return;
  Expr batch = sweep.getBatchPosition(), first = current.end();
  Expr count = min(lines.size - first, capacity);
  if (const std::optional<Sweep::Place> &following = sweep.following) {
    Expr start = lines.role == Role::Row ? following->row : 0;
    batch = select(isLast, following->batch, batch);
    first = select(isLast, start, first);
    count = min(lines.size - first, capacity);
  } else {
    count = select(isLast, 0, count);
  }
  fill(batch, Strip(lines, first, count));
}

void Lookahead::fill(const Expr &batch, const Strip &some) const {
  if (streams.empty())
    return;
  Emitter &b = task.b;

  SmallVector<FlatMemory> memories;
  SmallVector<Expr> origins;
  for (const Stream &stream : streams) {
    memories.emplace_back(b, stream.memref);
    origins.push_back(
        b.make<memref::ExtractAlignedPointerAsIndexOp>(memories.back().buffer));
  }
  // Each sibling takes its share of all their lines, in the order of memory.
  Expr siblings = sweep.siblings.countFrom(batch);
  Expr skipped = min(sweep.siblings.getCurrent(), siblings - 1) * some.count;
  Expr first = skipped / siblings;
  Strip share(lines, some.begin + first,
              ceilDiv(skipped + some.count, siblings) - first);
  SmallVector<Expr> start = sweep.batch.split(batch);
  b.forRange(0, siblings, 1, [&](const Expr &sibling) {
    SmallVector<Tile> entries;
    for (size_t i = 0; i < streams.size(); ++i)
      entries.push_back(
          queue.advanced(sibling * streams.size() + i)
              .along(lines.role, siblings * streams.size(), share.begin));
    task.genericInRuns({{share}, lines.role, 1}, Staged(), [&](Point &point) {
      // The task's own uniform values are those of another batch index.
      Evaluator at(b, sweep.axes);
      for (auto [axis, index] : llvm::zip(sweep.batch.axes, start))
        at.assume(axis,
                  axis == sweep.batch.axes.back() ? index + sibling : index);
      for (Value axis : lines.axes)
        at.assume(axis, point[axis]);
      for (auto [i, stream] : llvm::enumerate(streams)) {
        at.bind(*stream.group, stream.first);
        Expr offset = memories[i].offset;
        for (auto [index, stride] :
             llvm::zip(stream.indices, memories[i].strides))
          offset = offset + at[index] * stride;
        point.write(entries[i],
                    origins[i] + offset * bytesPerElement(stream.memref));
      }
    });
  });
  next.set(skipped % siblings * whole);
  end.set((skipped % siblings + some.count) * whole);
}

void Lookahead::take(int64_t parts, const Expr &advance) const {
  Emitter &b = task.b;
  kernel::PrefetchOp::create(
      b, queue.getBuffer(), next.getSlot(), b.value(advance),
      llvm::map_to_vector(streams,
                          [](const Stream &stream) {
                            return stream.length *
                                   bytesPerElement(stream.memref);
                          }),
      parts, ringSize());
}

void Lookahead::takeLines(const Expr &count) const {
  if (streams.empty())
    return;
  Expr first = next.get();
  task.b.forRange(first, min(first + count * whole, end.get()), whole,
                  [&](const Expr &) { take(1, whole); });
}

void Lookahead::takeLike(int64_t elements, const Expr &slowness) const {
  int64_t perLine = 0;
  for (const Stream &stream : streams)
    perLine += stream.length;
  if (perLine == 0)
    return;
  auto parts = static_cast<int64_t>(llvm::bit_floor<uint64_t>(
      std::clamp<int64_t>(perLine / elements, 1, 32)));
  Emitter &b = task.b;
  Expr advance =
      b.make<arith::ShRUIOp>(b.value(whole / parts), b.value(slowness));
  for (int64_t taken = 0; taken < elements; taken += perLine)
    take(parts, advance);
}

bool Lookahead::covers(Value operand, const AxisGroup &along) const {
  SmallVector<Stream> own;
  addStreams(sweep, operand, lines.role, along, own);
  return !own.empty();
}

} // namespace attn::cpu
