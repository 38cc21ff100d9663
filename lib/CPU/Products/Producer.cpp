#include "CPU/Products/Producer.h"

#include "CPU/Products/MicroKernel.h"
#include "CPU/Products/StreamedProducts.h"
#include "Codegen/Rounding.h"

using namespace mlir;

namespace attn::cpu {

Producer::Producer(Task &task, const Sweep &sweep, const Sweep::Dot &dot,
                   bool wholeBlock)
    : task(task), sweep(sweep), dot(dot), block(sweep.block),
      wholeBlock(wholeBlock || sweep.isBlocked(dot)),
      streams(wholeBlock ? shouldStream(sweep) : false),
      capacity(sweep.isBlocked(dot)
                   ? sweep.tiles.depthBlock
                   : roundUp(max(dot.depth.size, 1), sweep.tiles.lanes)),
      productStride(this->wholeBlock ? paddedStride(sweep.blockRows)
                                     : sweep.tiles.panel),
      packedColumns(task, sweep, dot.column, dot.depth, capacity, dot.isPaired),
      rowsArePacked(task.b, false) {
  const Tiles &tiles = sweep.tiles;
  Type real = task.b.getRealType();
  rowMemory =
      task.scratch(real, select(streams, 0, capacity * sweep.blockRows));
  productMemory = task.scratch(
      real, productStride * select(streams, tiles.streamed,
                                   tiles.columns + tiles.widestGroup()));
}

Tile Producer::packedPanel(const Strip &panel, const Strip &depth) const {
  return rowMemory.advanced((panel.begin - block.begin) * capacity)
      .along(Role::Depth, sweep.tiles.panel, depth.begin)
      .along(Role::Row, 1, panel.begin);
}

Tile Producer::getProducts(const Strip &someRows, const Strip &tile) const {
  return productMemory.along(Role::Column, productStride, tile.begin)
      .along(Role::Row, 1, wholeBlock ? block.begin : someRows.begin);
}

void Producer::packRows(const Strip &panel, const Strip &depth) const {
  packPanel(task, sweep, dot.row, panel, depth, capacity,
            packedPanel(panel, depth));
  pairRows(panel, depth);
}

void Producer::pairRows(const Strip &panel, const Strip &depth) const {
  if (dot.isPaired)
    pairUp(task, packedPanel(panel, depth), depth, depth.begin,
           panel.withCount(sweep.tiles.panel));
}

/// Applies the dot's scale, if it has one and the sum `isWhole`.
Expr Producer::scale(const Expr &sum, const Expr &isWhole) const {
  auto factor =
      dot.product.getDefiningOp()->getAttrOfType<FloatAttr>(scaleName);
  if (!factor)
    return sum;
  return select(isWhole, rounded(sum * factor.getValueAsDouble()), sum);
}

/// An empty depth still takes one step, whose result is dropped.
void Producer::multiplyPanel(
    const Patch &patch, const Strip &depth,
    function_ref<void(Point &, const Expr &)> finish) const {
  Tile columns = packedColumns.get(patch.tile, depth);
  Expr steps = max(depth.count / (dot.isPaired ? 2 : 1), 1),
       hasDepth = depth.count > 0;
  multiply(
      task, sweep,
      {patch.columns, patch.panel, depth.withCount(steps),
       [&](const Strip &) { return columns; }, packedPanel(patch.panel, depth),
       dot.isPaired},
      [&](Point &at, const Expr &sum) {
        finish(at, select(hasDepth, sum, 0.0));
      },
      /*prefetches=*/true);
}

void Producer::packBlock(const Strip &depth) {
  Emitter &b = task.b;
  auto forEachPanel = [&](function_ref<void(const Strip &)> body) {
    forEachPart(b, block, sweep.tiles.panel, body);
  };
  b.ifThen(!rowsArePacked.get(), [&] {
    if (!sweep.liesAlong(dot.row, sweep.rows, dot.depth)) {
      forEachPanel([&](const Strip &panel) { packRows(panel, depth); });
    } else {
      forEachPart(b, depth, Tiles::memoryStreams, [&](const Strip &some) {
        forEachPanel([&](const Strip &panel) {
          evaluateInto(task, sweep, dot.row, some, panel,
                       packedPanel(panel, depth));
        });
      });
      forEachPanel([&](const Strip &panel) { pairRows(panel, depth); });
    }
    rowsArePacked.set(dot.depth.size <= capacity);
  });
}

void Producer::prepare(const Strip &tile,
                       function_ref<Expr(const Strip &)> isNeeded) {
  task.b.ifThen(
      streams,
      [&] {
        streamProducts(task, sweep, dot, block, tile, getProducts(block, tile));
      },
      [&] { packAndMultiply(tile, isNeeded); });
}

void Producer::packAndMultiply(const Strip &tile,
                               function_ref<Expr(const Strip &)> isNeeded) {
  Emitter &b = task.b;
  // An empty depth still takes one round, which gives zeros.
  b.forRange(0, max(dot.depth.size, 1), capacity, [&](const Expr &offset) {
    Strip depth = Strip(dot.depth).part(offset, capacity);
    packedColumns.pack(tile, depth);
    if (!wholeBlock)
      return;
    packBlock(depth);
    Expr isLast = offset + capacity >= dot.depth.size;
    forEachPart(b, block, sweep.tiles.panel, [&](const Strip &panel) {
      b.ifThen(isNeeded ? isNeeded(panel) : true, [&] {
        multiplyPanel(
            {panel, tile, tile}, depth, [&](Point &at, const Expr &sum) {
              at.update(getProducts(panel, tile), [&](const Expr &before) {
                return scale(
                    offset.is(0) ? sum : select(offset > 0, before + sum, sum),
                    isLast);
              });
            });
      });
    });
  });
}

void Producer::startPanel(const Strip &panel) {
  if (!wholeBlock)
    packRows(panel, dot.depth);
}

void Producer::produce(const Patch &patch, const std::optional<Tile> &largest) {
  if (wholeBlock)
    return;
  int64_t lanes = sweep.tiles.panel;
  if (largest)
    task.fill({{patch.panel.withCount(lanes)}, Role::Row, lanes}, *largest,
              -INFINITY);
  multiplyPanel(patch, dot.depth, [&](Point &at, const Expr &sum) {
    Expr product = scale(sum, /*isWhole=*/true);
    at.write(getProducts(patch.panel, patch.tile), product);
    if (largest)
      at.reduce(arith::AtomicRMWKind::maxnumf, *largest, product);
  });
}

} // namespace attn::cpu
