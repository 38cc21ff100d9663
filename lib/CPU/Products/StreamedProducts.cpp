#include "CPU/Products/StreamedProducts.h"

#include "CPU/Products/Packing.h"

using namespace mlir;

namespace attn::cpu {

Expr shouldStream(const Sweep &sweep) {
  // Each product is one running sum, whose error grows with its length.
  constexpr int64_t longestDepth = 1 << 16;
  auto isSuited = [&](const Sweep::Dot &dot) {
    int64_t depth = dot.depth.size.getConstant().value_or(0);
    return depth > 1 && depth <= longestDepth;
  };
  if (sweep.tiles.streamed == 0 || sweep.dots.empty() ||
      !llvm::all_of(sweep.dots, isSuited))
    return false;
  return sweep.columns.size <= sweep.tiles.streamed;
}

/// Where several vectors do not divide an axis, they take its bulk, and fewer
/// lanes the rest.
static void
forEachWidth(const Tiles &tiles, const Strip &strip, int64_t vectors,
             function_ref<void(const Strip &, int64_t lanes)> body) {
  const AxisGroup &group = *strip.group;
  int64_t wide = vectors * tiles.lanes,
          narrow = tiles.lanesAlong(group, vectors);
  if (group.axes.size() != 1 || narrow == wide || (group.size < wide).is(true))
    return body(strip, narrow);
  Expr bulk = strip.count / wide * wide;
  body(strip.withCount(bulk), wide);
  body(strip.part(bulk, wide), narrow);
}

void streamProducts(Task &task, const Sweep &sweep, const Sweep::Dot &dot,
                    const Strip &block, const Strip &tile,
                    const Tile &products) {
  Emitter &b = task.b;
  const Tiles &tiles = sweep.tiles;
  Expr stride = paddedStride(dot.depth.size);
  Tile columns = task.scratch(b.getRealType(), stride * tiles.streamed)
                     .along(Role::Column, stride, tile.begin)
                     .along(Role::Depth, 1);
  evaluateInto(task, sweep, dot.column, tile, dot.depth, columns);
  Strip panels = block.withCount(roundUp(block.count, tiles.panel));
  task.fill({{tile, panels}, Role::Row, tiles.panel}, products, 0);

  auto multiply = [&](const Strip &outer, const Strip &inner, Role vector,
                      int64_t lanes) {
    task.genericInRuns({{outer, tile, inner}, vector, lanes}, [&](Point &at) {
      at.add(products, at[dot.row] * at.read(columns));
    });
  };
  if (!sweep.liesAlong(dot.row, sweep.rows, dot.depth)) {
    forEachRun(b, block, [&](const Strip &rows) {
      forEachWidth(tiles, dot.depth, streamedVectors / 2,
                   [&](const Strip &depth, int64_t lanes) {
                     multiply(rows, depth, Role::Depth, lanes);
                   });
    });
    return;
  }
  forEachPart(b, dot.depth, Tiles::memoryStreams, [&](const Strip &some) {
    forEachRun(b, some, [&](const Strip &depth) {
      forEachWidth(tiles, block, streamedVectors,
                   [&](const Strip &rows, int64_t lanes) {
                     multiply(rows, depth, Role::Row, lanes);
                   });
    });
  });
}

} // namespace attn::cpu
