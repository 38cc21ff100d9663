#include "CPU/PackedValues.h"

#include "CPU/MicroKernel.h"

using namespace mlir;

namespace attn::cpu {

/// Register blocks share the cache lines of values that are not packed, and
/// read them again for each panel. That costs most if blocks are narrow, and
/// if all the columns fall in one set of the first-level cache.
static Expr isQuickerInPlace(const Tiles &tiles, const Strip &block,
                             const Expr &stride) {
  constexpr int64_t fewRows = 32, floatsPerCacheWay = 1024;
  Expr isShort = block.count <= fewRows;
  Expr isSpread = !equal(stride & (floatsPerCacheWay - 1), 0);
  return tiles.group >= 8 ? isShort | isSpread : isShort & isSpread;
}

PackedValues::PackedValues(Task &task, const Sweep &sweep, Value value,
                           const AxisGroup &width, const Strip &block,
                           bool mayPair)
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
  if (!plain)
    source = InPlace::find(task, sweep, value, width);
  if (source)
    isInPlace = isQuickerInPlace(sweep.tiles, block, source->stride);
}

Strip PackedValues::widen(const Strip &group) const {
  return {width, min(group.begin, width.size - lanes), lanes};
}

Tile PackedValues::get(const Strip &tile, const Strip &group) const {
  if (plain)
    return plain->get(tile, width);
  if (!source)
    return getStrip(tile, group);
  return Tile::choose(
      task.b, isInPlace,
      source->start.along(Role::Column, source->stride).along(Role::Width, 1),
      getStrip(tile, group));
}

Tile PackedValues::getStrip(const Strip &tile, const Strip &group) const {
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
  task.b.ifThen(!isInPlace, [&] { packStrips(tile); });
}

void PackedValues::packStrips(const Strip &tile) const {
  // These stay in the first-level cache between strips, whatever their stride.
  constexpr int64_t columnsAtOnce = 8;
  auto packColumns = [&](const Strip &columns) {
    forEachGroup(task.b, width, sweep.tiles.group, [&](const Strip &group) {
      Tile strip = getStrip(tile, group);
      if (pairs)
        return packPairs(tile, columns, widen(group), strip);
      task.generic({{columns, widen(group)}, Role::Width, lanes},
                   [&](Point &at) { at.write(strip, at[value]); });
    });
  };
  forEachPart(task.b, tile, columnsAtOnce, [&](const Strip &columns, Expr) {
    if (pairs)
      return packColumns(columns);
    forEachRun(task.b, columns, packColumns);
  });
}

void PackedValues::packPairs(const Strip &tile, const Strip &columns,
                             const Strip &positions, const Tile &into) const {
  Strip both(sweep.columns, tile.begin + (columns.begin - tile.begin) / 2,
             ceilDiv(columns.count, 2));
  task.generic({{both, positions}, Role::Width, lanes}, [&](Point &point) {
    auto valueAt = [&](const Expr &column) {
      Evaluator at(task.b, sweep.axes, &task.getUniforms());
      at.bind(sweep.columns, column);
      at.assume(width.axes.front(), point[width.axes.front()]);
      return at[value];
    };
    // A last column that is alone meets itself, with a weight of zero.
    Expr even = 2 * point.position(Role::Column) - tile.begin;
    point.write(
        into, joinBF16(valueAt(even), valueAt(min(even + 1, tile.end() - 1))));
  });
}

} // namespace attn::cpu
