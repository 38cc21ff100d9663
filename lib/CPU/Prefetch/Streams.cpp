#include "CPU/Prefetch/Streams.h"

#include "CPU/Lowering/Lanes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace attn::cpu {

SmallVector<kernel::LoadOp> findStreamedLoads(const Sweep &sweep, Value operand,
                                              Role lines,
                                              const AxisGroup &along) {
  const kernel::AxisInfo &axes = sweep.axes;
  auto gathers = [&](Value part) {
    return part.getDefiningOp<kernel::LoadOp>() &&
           axes.varies(part, along.role);
  };
  return llvm::filter_to_vector(
      loadsBehind(axes, operand), [&](kernel::LoadOp load) {
        return !along.axes.empty() && axes.varies(load, lines) &&
               axes.isContiguousAlong(load, along.axes.back()) &&
               !axes.anyBehind(load.getIndices(), gathers);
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

void Streams::addLoads(Value operand, const AxisGroup &along) {
  if (int64_t length = streamedLength(along))
    for (kernel::LoadOp load :
         findStreamedLoads(sweep, operand, lines.role, along))
      streams.push_back(
          {load.getMemref(), load.getIndices(), &along, 0, length});
}

void Streams::addStores(const Strip &along, int64_t length) {
  const kernel::AxisInfo &axes = sweep.axes;
  if (length == 0 || along.group->axes.empty())
    return;
  kernel::AxisInfo::Set unknown =
      along.getRole() == Role::Width
          ? axes.of(Role::Column) | axes.of(Role::Width) | axes.of(Role::Part)
          : 0;
  unknown &= ~axes.of(along.group->axes);
  for (kernel::StoreOp store : axes.getOps<kernel::StoreOp>()) {
    ValueRange indices = store.getIndices();
    if (!indices.empty() && indices.back() == along.group->axes.back() &&
        store.getMemref().getType().isLastDimUnitStride() &&
        !axes.uses<kernel::LoadOp>(indices) && !(axes.of(indices) & unknown))
      streams.push_back(
          {store.getMemref(), indices, along.group, along.begin, length});
  }
}

Streams Streams::ofStores(const Sweep &sweep) {
  // As many rows as a block is likely to have.
  constexpr int64_t usual = 256;
  Streams all(sweep, sweep.columns);
  all.addStores(sweep.block,
                std::min(usual, sweep.rows.size.getConstant().value_or(usual)));
  return all;
}

Streams Streams::ofColumns(const Sweep &sweep) {
  Streams all(sweep, sweep.columns);
  for (const Sweep::Dot &dot : sweep.dots)
    all.addLoads(dot.column, dot.depth);
  all.addLoads(sweep.values, sweep.width);
  return all;
}

Streams Streams::ofRows(const Sweep &sweep) {
  Streams all(sweep, sweep.rows);
  for (const Sweep::Dot &dot : sweep.dots)
    all.addLoads(dot.row, dot.depth);
  for (const tile::Reduction &sum : sweep.program.reductions)
    if (const AxisGroup &width = sweep.widthOf(sum); !sum.isTransposed)
      all.addStores(width, streamedLength(width));
  return all;
}

Streams::Lines Streams::after(const Strip &current, const Expr &isLast) const {
  Expr batch = sweep.batchPosition, first = current.end();
  const std::optional<Sweep::Place> &following = sweep.following;
  if (following) {
    batch = select(isLast, following->batch, batch);
    first = select(isLast, lines.role == Role::Row ? following->row : 0, first);
  }
  Expr count = min(lines.size - first, getCapacity());
  return {batch, {lines, first, following ? count : select(isLast, 0, count)}};
}

void Streams::forEachLine(
    Task &task, const Lines &some, const Expr &sibling,
    function_ref<void(Point &, ArrayRef<Expr>)> body) const {
  Emitter &b = task.b;
  SmallVector<FlatMemory> memories;
  SmallVector<Expr> origins;
  for (const Stream &stream : streams) {
    memories.emplace_back(b, stream.memref);
    origins.push_back(
        b.make<memref::ExtractAlignedPointerAsIndexOp>(memories.back().buffer));
  }
  SmallVector<Expr> batch = sweep.batch.split(some.batch);
  task.genericInRuns({{some.strip}, lines.role, 1}, [&](Point &point) {
    // The task's own uniform values are those of another batch index.
    Evaluator at(b, sweep.axes);
    for (auto [axis, index] : llvm::zip(sweep.batch.axes, batch))
      at.assume(axis,
                axis == sweep.batch.axes.back() ? index + sibling : index);
    for (Value axis : lines.axes)
      at.assume(axis, point[axis]);
    SmallVector<Expr> starts;
    for (auto [stream, memory, origin] :
         llvm::zip(streams, memories, origins)) {
      at.bind(*stream.group, stream.first);
      Expr offset = memory.offset;
      for (auto [index, stride] : llvm::zip(stream.indices, memory.strides))
        offset = offset + at[index] * stride;
      starts.push_back(origin + offset * bytesPerElement(stream.memref));
    }
    body(point, starts);
  });
}

SmallVector<int64_t> Streams::getBytes() const {
  return llvm::map_to_vector(streams, [](const Stream &stream) {
    return stream.length * bytesPerElement(stream.memref);
  });
}

int64_t Streams::countElements() const {
  return llvm::sum_of(llvm::map_range(streams, std::mem_fn(&Stream::length)));
}

int64_t Streams::getCapacity() const {
  return lines.role == Role::Row ? sweep.tiles.panel : sweep.tiles.columns;
}

bool Streams::covers(Value operand, const AxisGroup &along) const {
  Streams own(sweep, lines);
  own.addLoads(operand, along);
  return !own.empty();
}

} // namespace attn::cpu
