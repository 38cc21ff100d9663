#include "CPU/Products/PackedValues.h"

#include "CPU/Products/MicroKernel.h"

using namespace mlir;

namespace attn::cpu {

/// Whether a register block takes half of a cache line of values, or more.
static bool hasWideGroups(const Tiles &tiles) { return tiles.group >= 8; }

/// Register blocks share the cache lines of values that are not packed, and
/// read them again for each panel. That costs most if blocks are narrow, and
/// if all the columns fall in one set of the first-level cache.
static Expr isQuickerInPlace(const Tiles &tiles, const Strip &block,
                             const Expr &stride) {
  constexpr int64_t fewRows = 32, floatsPerCacheWay = 1024;
  Expr isShort = block.count <= fewRows;
  Expr isSpread = !equal(stride & (floatsPerCacheWay - 1), 0);
  return hasWideGroups(tiles) ? isShort | isSpread : isShort & isSpread;
}

PackedValues::PackedValues(Task &task, const Sweep &sweep, Value value,
                           const AxisGroup &width, bool mayPair)
    : task(task), sweep(sweep), value(value), width(width) {
  const Tiles &tiles = sweep.tiles;
  auto lanes = static_cast<int64_t>(llvm::PowerOf2Ceil(tiles.group));
  if (width.axes.size() != 1 || width.size.getConstant() < lanes ||
      sweep.liesAlong(value, sweep.columns, width)) {
    irregular.emplace(task, sweep, value, width, width.size);
    return;
  }
  pairs = mayPair;
  // All register blocks must have the same strips.
  if (!hasWideGroups(tiles) && !pairs && tiles.tail == 0)
    stripLanes = lanes;
  memory = task.scratch(task.b.getRealType(),
                        stripLanes ? ceilDiv(width.size, tiles.group) *
                                         paddedStride(tiles.columns * lanes)
                                   : tiles.columns * paddedStride(width.size));
  source = InPlace::find(task, sweep, value, width);
  if (source)
    isInPlace = isQuickerInPlace(tiles, sweep.block, source->stride);
}

Strip PackedValues::widen(const Strip &group) const {
  return {width, min(group.begin, width.size - stripLanes), stripLanes};
}

Tile PackedValues::get(const Strip &tile, const Strip &group) const {
  if (irregular)
    return irregular->get(tile, width);
  if (!source)
    return getPacked(tile, group);
  return Tile::choose(
      task.b, isInPlace,
      source->start.along(Role::Column, source->stride).along(Role::Width, 1),
      getPacked(tile, group));
}

Tile PackedValues::getPacked(const Strip &tile, const Strip &group) const {
  if (!stripLanes)
    return memory.along(Role::Column, paddedStride(width.size), tile.begin)
        .along(Role::Width, 1);
  // The larger groups come first.
  Expr groups = ceilDiv(width.size, sweep.tiles.group);
  Expr number =
      select(group.count * groups > width.size, group.begin / group.count,
             groups - (width.size - group.begin) / group.count);
  return memory
      .advanced(number * paddedStride(sweep.tiles.columns * stripLanes))
      .along(Role::Column, stripLanes, tile.begin)
      .along(Role::Width, 1, widen(group).begin);
}

void PackedValues::pack(const Strip &tile) const {
  if (irregular)
    return irregular->pack(tile, width);
  task.b.ifThen(!isInPlace, [&] {
    if (stripLanes)
      packStrips(tile);
    else if (pairs)
      packPairs(tile);
    else
      evaluateInto(task, sweep, value, tile, width, getPacked(tile, width));
  });
}

void PackedValues::packStrips(const Strip &tile) const {
  // These stay in the first-level cache between strips, whatever their stride.
  constexpr int64_t columnsAtOnce = 8;
  auto packColumns = [&](const Strip &columns) {
    forEachGroup(task.b, width, sweep.tiles.group, [&](const Strip &group) {
      Tile strip = getPacked(tile, group);
      task.generic({{columns, widen(group)}, Role::Width, stripLanes},
                   [&](Point &at) { at.write(strip, at[value]); });
    });
  };
  forEachPart(task.b, tile, columnsAtOnce, [&](const Strip &columns) {
    forEachRun(task.b, columns, packColumns);
  });
}

void PackedValues::packPairs(const Strip &tile) const {
  Tile into = getPacked(tile, width);
  Loops loops{.strips = {tile.withCount(ceilDiv(tile.count, 2)), width},
              .vector = Role::Width,
              .lanes = sweep.tiles.lanesAlong(width),
              .isIdempotent = true};
  task.generic(loops, [&](Point &point) {
    auto valueAt = [&](const Expr &column) {
      Evaluator at(task.b, sweep.axes, &task.getUniforms());
      at.bind(sweep.columns, column);
      at.assume(width.axes.front(), point[width.axes.front()]);
      return at[value];
    };
    // A last column that is alone meets itself, with a weight of zero.
    Expr even = 2 * point.position(Role::Column) - tile.begin;
    Expr low = valueAt(even), high = valueAt(min(even + 1, tile.end() - 1));
    point.write(into, joinBF16(low, high));
  });
}

} // namespace attn::cpu
