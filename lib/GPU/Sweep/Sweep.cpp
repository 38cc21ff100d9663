#include "GPU/Sweep/Sweep.h"

#include "Runtime/GPU/GPULimits.h"

using namespace mlir;

namespace attn::gpu {

GridSweep::GridSweep(Emitter &b, Form &form, const GPUTiles &tiles)
    : b(b), form(form), body(form.body), tiles(tiles),
      positionType(form.hasProducts() || body.of(Role::Width)
                       ? Type(b.getI32Type())
                       : b.getIndexType()),
      batch(makeGroup(Role::Batch, body.withRole(Role::Batch))),
      rows(makeGroup(Role::Row, form.rows)),
      repeats(makeGroup(Role::Column, form.repeats)),
      columns(makeGroup(Role::Column, form.columns)),
      parts(makeGroup(Role::Part, body.withRole(Role::Part))),
      partCount(parts.size) {
  for (const Form::DotProduct &dot : form.dots)
    depths.push_back(makeGroup(Role::Depth, dot.row.features));
  for (const tile::Reduction &sum : form.program.reductions)
    widths.push_back(makeGroup(Role::Width, sum.width));
  if (!form.hasProducts())
    return;

  rowBlocks = ceilDiv(rows.size, tiles.rows);
  tilesPerRepeat = ceilDiv(columns.size, tiles.columns);
  tileCount = repeats.size * tilesPerRepeat;
  depthSteps = widthShares = b.constant(1, positionType);
  for (const AxisGroup &depth : depths)
    depthSteps = max(depthSteps, ceilDiv(depth.size, tiles.depth));
  for (const Form::Consumer &consumer : form.consumers)
    widthShares = max(widthShares, ceilDiv(widthOf(*consumer.sum).size,
                                           form.getTileWidth(consumer, tiles)));
  // With nothing to carry from tile to tile, each is a task.
  if (!form.accumulates())
    partCount = tileCount;
}

Expr GridSweep::limit(const Expr &blocks) const {
  auto sizeOf = [&](const AxisGroup &group) {
    return AxisGroup(b, body, group.role, group.axes).size;
  };
  Expr allColumns = sizeOf(repeats) * sizeOf(columns);
  Expr tasks = sizeOf(batch) * ceilDiv(sizeOf(rows), tiles.rows);
  if (!form.accumulates())
    tasks = tasks * ceilDiv(allColumns, tiles.columns);
  Expr largest = max(max(sizeOf(rows), allColumns), tasks);
  for (const AxisGroup &features :
       llvm::concat<const AxisGroup>(depths, widths))
    largest = max(largest, sizeOf(features));
  return select(largest < gpuSizeLimit, b.toIndex(blocks), INT64_MAX);
}

AxisGroup GridSweep::makeGroup(Role role, ValueRange axes) const {
  AxisGroup group(b, body, role, axes);
  for (Expr &extent : group.extents)
    extent = b.indexCast(extent, positionType);
  group.size = b.indexCast(group.size, positionType);
  return group;
}

ColumnTile GridSweep::decode(const Expr &entry) const {
  Expr number = entry / 2, isMixed = equal(entry % 2, 1);
  if (repeats.axes.empty())
    return {0, number, isMixed};
  return {number / tilesPerRepeat, number % tilesPerRepeat, isMixed};
}

TileAxis GridSweep::enter(Thread &at, const ColumnTile &tile) const {
  at.bind(repeats, tile.repeat);
  return TileAxis::numbered(columns, tile.number, tiles.columns);
}

TileAxis GridSweep::getWidth(const Form::Consumer &consumer,
                             const Expr &share) const {
  int64_t count = form.getTileWidth(consumer, tiles);
  const AxisGroup &width = widthOf(*consumer.sum);
  return {&width, share * count,
          equal(width.size, widthShares * count).is(true)};
}

/// Whether later rows seem to keep fewer columns. It only guides the order.
static bool narrowsDownwards(const Form &form) {
  const Body &body = form.body;
  int64_t growth = 0;
  body.walkBack(form.program.predicates.getAll(), [&](Value value) {
    auto test = value.getDefiningOp<arith::CmpIOp>();
    if (!test || form.rows.empty() || !body.varies(value, Role::Column))
      return !test;
    using enum arith::CmpIPredicate;
    int64_t slope = body.stepAlong(test.getRhs(), form.rows[0]).value_or(0) -
                    body.stepAlong(test.getLhs(), form.rows[0]).value_or(0);
    growth += llvm::is_contained({slt, sle}, test.getPredicate())   ? slope
              : llvm::is_contained({sgt, sge}, test.getPredicate()) ? -slope
                                                                    : 0;
    return false;
  });
  return growth < 0;
}

/// How many batch positions to walk abreast, so that the longest tasks of all
/// start first: as many as the second-level cache has room for.
static Expr getSection(const GridSweep &sweep) {
  constexpr int64_t cacheBytes = 24 << 20;
  const Form &form = sweep.form;
  if (form.program.predicates.getAll().empty())
    return 1;
  int64_t features = 0;
  for (const Form::DotProduct &dot : form.dots)
    features += form.getTileDepth(dot, sweep.tiles) * dot.column.pieces;
  for (const Form::Consumer &consumer : form.consumers)
    features +=
        form.getTileWidth(consumer, sweep.tiles) * consumer.values.pieces;
  int64_t tileBytes = 2 * std::max<int64_t>(features, 1) * sweep.tiles.columns;
  return min(max(cacheBytes / tileBytes / max(sweep.tileCount, 1), 1),
             max(sweep.batch.size, 1));
}

BlockTask::BlockTask(const GridSweep &sweep, const Expr &number)
    : at(sweep.b, sweep.body) {
  Expr section = getSection(sweep);
  SmallVector<Expr> digits =
      delinearize(number, {0, sweep.partCount, sweep.widthShares});
  Expr place = digits[0];
  part = digits[1];
  widthShare = digits[2];
  // The odd batch positions go first, where their imbalance is made up for.
  Expr odd =
      sweep.batch.size - (ceilDiv(sweep.batch.size, section) - 1) * section;

  Expr isOdd = place < odd * sweep.rowBlocks;
  SmallVector<Expr> first = delinearize(place, {0, odd});
  SmallVector<Expr> later = delinearize(max(place - odd * sweep.rowBlocks, 0),
                                        {0, sweep.rowBlocks, section});
  Expr position = select(isOdd, first[1], odd + later[0] * section + later[2]);
  rowBlock = select(isOdd, first[0], later[1]);
  if (!narrowsDownwards(sweep.form))
    rowBlock = sweep.rowBlocks - 1 - rowBlock;

  at.bind(sweep.batch, position);
  at.bind(sweep.parts, part);

  at.evaluateKnown();
  rows = TileAxis::numbered(sweep.rows, rowBlock, sweep.tiles.rows);
}

} // namespace attn::gpu
