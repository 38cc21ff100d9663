// The slow path for a row whose sums on the tensor cores are not finite.

#include "GPU/Schedules/Kernels.h"
#include "GPU/Sweep/RowSums.h"

using namespace mlir;

namespace attn::gpu {

/// Each lane finds the products of its own column, `at`, counted from `first`.
static void assumeProducts(const GridSweep &sweep, const Thread &row,
                           const Expr &first, Thread &at) {
  Emitter &b = sweep.b;
  for (auto [number, dot, depth] :
       llvm::enumerate(sweep.form.dots, sweep.depths)) {
    Variable sum(b, 0, b.getF32Type());
    b.forRange(0, depth.size, 1, [&](const Expr &position) {
      Thread term(&at);
      term.bind(depth, position);
      Expr x = term[dot.row.value];
      sum.set(sum.get() + x * term[dot.column.value]);
    });
    Expr product = sum.get();
    if (dot.op.getOrdered()) {
      // The pieces of an infinity give NaN.
      Expr ordered = redoOrderedDot(sweep, number, row, first);
      product = select(equal(ordered, ordered), ordered, product);
    }
    at.assume(dot.op, product);
  }
}

/// Finds the products of a column in each lane, and then takes the live columns
/// in turn, with lanes along the width.
static void addColumns(const GridSweep &sweep, const RowSums &sums,
                       const Thread &tile, const Expr &first, const Expr &end) {
  Emitter &b = sweep.b;
  const tile::Predicates &predicates = sweep.form.program.predicates;
  Thread at(&tile);
  Expr column = first + laneNumber(b);
  at.bindClamped(sweep.columns, column);
  Expr isLive = column < end;
  if (!sweep.body.uses<tile::ContractOp>(predicates.live))
    isLive = isLive & at.isLive(predicates);
  Expr live = ballot(isLive);
  b.ifThen(!equal(live, 0), [&] {
    assumeProducts(sweep, tile, first, at);
    forEachBit(live, [&](const Expr &lane) {
      Thread other(&tile);
      other.bind(sweep.columns, first + lane);
      for (const Form::DotProduct &dot : sweep.form.dots)
        other.assume(dot.op, shuffleFrom(at[dot.op], lane));
      sums.update(other);
    });
  });
}

void redoRow(const GridSweep &sweep, const TileList &list,
             const BlockTask &task, const TileList::Walk &walk,
             const Expr &row) {
  Emitter &b = sweep.b;
  Expr lane = laneNumber(b);
  Thread at(&task.at);
  at.bind(sweep.rows, row);
  RowSums sums(sweep, [&](const tile::Reduction &sum) {
    const Form::Consumer &consumer = sweep.form.getConsumer(sum);
    TileAxis own = sweep.getWidth(consumer, task.widthShare);
    int64_t count = sweep.form.getTileWidth(consumer, sweep.tiles);
    SmallVector<Expr> places;
    for (int64_t i = 0; i < count; i += warpSize)
      places.push_back(
          select(lane + i < count, own.begin + lane + i, own.group->size));
    return places;
  });

  // The parts' ranges meet, so they take in the tiles that the list left out.
  auto getBorder = [&](const Expr &step) {
    Variable border(b, sweep.tileCount);
    b.ifThen(walk.first + step < walk.live,
             [&] { border.set(list.getEntry(walk, step) / 2); });
    return border.get();
  };
  Expr begin = select(equal(task.part, 0), 0, getBorder(0));
  b.forRange(begin, getBorder(walk.count), 1, [&](const Expr &number) {
    Thread tile(&at);
    Expr first = sweep.enter(tile, sweep.decode(number * 2)).begin;
    Expr end = min(first + sweep.tiles.columns, sweep.columns.size);
    b.forRange(first, end, warpSize, [&](const Expr &column) {
      addColumns(sweep, sums, tile, column, end);
    });
  });
  sums.write(at, equal(lane, 0) & equal(task.widthShare, 0));
}

} // namespace attn::gpu
