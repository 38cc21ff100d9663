#include "CPU/Prefetch.h"

#include "CPU/Lanes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace attn::cpu {

SmallVector<kernel::LoadOp> findStreamedLoads(const Sweep &sweep, Value operand,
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
        return !along.axes.empty() && axes.varies(load, Role::Column) &&
               axes.isContiguousAlong(load, along.axes.back()) &&
               llvm::none_of(load.getIndices(), gathers);
      });
}

static constexpr int64_t lineBytes = 64, entryBytes = 8;

static int64_t bytesPerElement(kernel::LoadOp load) {
  return load.getType().getIntOrFloatBitWidth() / 8;
}

Lookahead::Lookahead(Task &task, const Sweep &sweep, Value values,
                     int64_t takesPerColumn)
    : task(task), sweep(sweep), next(task.b, 0), end(task.b, 0) {
  int64_t mostLines = 0;
  auto add = [&](Value operand, const AxisGroup &along) {
    // Long or broken stretches are left to the hardware.
    constexpr int64_t longest = 640;
    int64_t length = along.size.getConstant().value_or(0);
    if (along.axes.size() != 1 || length == 0 || length > longest)
      return;
    for (kernel::LoadOp load : findStreamedLoads(sweep, operand, along)) {
      int64_t lines =
          llvm::divideCeilSigned(length * bytesPerElement(load), lineBytes);
      streams.push_back({load, along.axes.front(), lines});
      mostLines = std::max(mostLines, lines);
    }
  };
  for (const Sweep::Dot &dot : sweep.dots)
    add(dot.column, dot.depth);
  add(values, sweep.width);
  if (!streams.empty())
    repeats = std::max<int64_t>(
        takesPerColumn / (mostLines * std::ssize(streams)), 1);
  linesPerColumn = mostLines * std::ssize(streams) * repeats;
  queue = task.scratch(task.b.getIndexType(),
                       (1 + slack) * sweep.tiles.columns * linesPerColumn);
}

void Lookahead::fillAfter(const Strip &tile) const {
  if (streams.empty())
    return;
  Emitter &b = task.b;
  // With lanes along memory, the next chunk is another task's.
  Expr limit =
      sweep.tiles.rowLanes
          ? sweep.columns.size
          : min(roundUp(tile.end(), sweep.tiles.chunk), sweep.columns.size);
  Expr first = min(tile.begin + sweep.tiles.prefetch, limit);
  Strip columns(sweep.columns, first, min(limit - first, tile.count));
  auto addressOf = [&](Value memref) {
    return b.make<memref::ExtractAlignedPointerAsIndexOp>(memref);
  };
  SmallVector<FlatMemory> memories;
  SmallVector<Expr> origins;
  for (Stream stream : streams) {
    memories.emplace_back(b, task.uniform(stream.load.getMemref()).getValue());
    origins.push_back(addressOf(memories.back().buffer) -
                      addressOf(queue.getBuffer()));
  }

  // Streams take turns, since memory answers several at once faster.
  // The width's role is only borrowed, to number a column's entries.
  Strip entries(sweep.width, 0, linesPerColumn);
  auto writeEntries = [&](Point &at) {
    Expr turn = at.position(Role::Width), entry = 0;
    for (size_t i = 0; i < streams.size(); ++i) {
      Stream stream = streams[i];
      at.assume(stream.axis, 0);
      Expr offset = memories[i].offset;
      for (auto [index, stride] :
           llvm::zip(stream.load.getIndices(), memories[i].strides))
        offset = offset + at[index] * stride;
      Expr start =
          (origins[i] + offset * bytesPerElement(stream.load)) / entryBytes;
      Expr line = min(turn / (streams.size() * repeats), stream.lines - 1);
      entry = select(equal(turn % streams.size(), i),
                     start + line * (lineBytes / entryBytes), entry);
    }
    at.write(
        queue.along(Role::Column, linesPerColumn, first).along(Role::Width, 1),
        entry);
  };
  forEachRun(b, columns, [&](const Strip &run) {
    task.generic({{run, entries}, Role::Width, linesPerColumn}, writeEntries);
  });
  next.set(0);
  end.set(columns.count * linesPerColumn);
}

void Lookahead::takeColumn() const {
  if (!streams.empty())
    task.b.ifThen(next.get() < end.get(), [&] { take(linesPerColumn); });
}

void Lookahead::rewindToEnd() const { next.set(min(next.get(), end.get())); }

void Lookahead::take(int64_t lines) const {
  if (lines > 0)
    kernel::PrefetchOp::create(task.b, queue.getBuffer(), next.getSlot(),
                               lines);
}

} // namespace attn::cpu
