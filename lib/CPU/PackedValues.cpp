#include "CPU/PackedValues.h"

#include "CPU/MicroKernel.h"

using namespace mlir;

namespace attn::cpu {

PackedValues::PackedValues(Task &task, const Sweep &sweep, Value value,
                           const AxisGroup &width, bool mayPair)
    : task(task), sweep(sweep), value(value), width(width),
      lanes(static_cast<int64_t>(llvm::PowerOf2Ceil(sweep.tiles.group))) {
  if (width.axes.size() != 1 || width.size.getConstant() < lanes ||
      sweep.liesAlong(value, sweep.columns, width))
    plain.emplace(task, sweep, value, width, width.size);
  else
    strips = task.scratch(task.b.getF32Type(),
                          ceilDiv(width.size, sweep.tiles.group) *
                              paddedStride(sweep.tiles.columns * lanes));
  pairs = mayPair && !plain;
}

Strip PackedValues::widen(const Strip &group) const {
  return {width, min(group.begin, width.size - lanes), lanes};
}

Tile PackedValues::get(const Strip &tile, const Strip &group) const {
  if (plain)
    return plain->get(tile, width);
  // The larger groups come first.
  Expr groups = ceilDiv(width.size, sweep.tiles.group);
  Expr number = (group.count * groups > width.size).is(true)
                    ? group.begin / group.count
                    : groups - (width.size - group.begin) / group.count;
  return strips.advanced(number * paddedStride(sweep.tiles.columns * lanes))
      .along(Role::Column, lanes, tile.begin)
      .along(Role::Width, 1, widen(group).begin);
}

void PackedValues::pack(const Strip &tile) const {
  if (plain)
    return plain->pack(tile, width);
  // These stay in the first-level cache between strips, whatever their stride.
  constexpr int64_t columnsAtOnce = 8;
  auto packColumns = [&](const Strip &columns) {
    forEachGroup(task.b, width, sweep.tiles.group, [&](const Strip &group) {
      Tile strip = get(tile, group);
      task.generic({{columns, widen(group)}, Role::Width, lanes},
                   [&](Point &at) { at.write(strip, at[value]); });
    });
  };
  forEachPart(task.b, tile, columnsAtOnce, [&](const Strip &columns, Expr) {
    forEachRun(task.b, columns, packColumns);
  });
  if (pairs)
    forEachGroup(task.b, width, sweep.tiles.group, [&](const Strip &group) {
      pairUp(task, get(tile, group), tile, tile.begin, widen(group));
    });
}

} // namespace attn::cpu
