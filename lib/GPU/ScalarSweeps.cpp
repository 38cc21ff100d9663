// Sweeps that make no use of tensor cores: threads walk rows element by
// element.

#include "GPU/Kernels.h"
#include "GPU/RowSums.h"
#include "GPU/Scanner.h"

using namespace mlir;

namespace attn::gpu {

static Strip getPart(const Sweep &sweep, const Expr &part, const Expr &parts) {
  Expr length = roundUp(ceilDiv(sweep.columns.size, parts), warpSize);
  return Strip(sweep.columns)
      .part(min(part * length, sweep.columns.size), length);
}

void lowerReduction(const Sweep &sweep) {
  // A longer running sum would lose its small terms.
  constexpr int64_t longestSum = 4096;
  Emitter &b = sweep.b;
  const Tiles &tiles = sweep.tiles;
  int64_t team = tiles.team, threads = tiles.warps * warpSize;
  Expr work = sweep.batch.size * sweep.rows.size * team;
  Parts parts(sweep, max(countParts(sweep, ceilDiv(work, threads)),
                         ceilDiv(sweep.columns.size, team * longestSum)));
  {
    Launch launch(b, ceilDiv(work * parts.getCount(), threads), threads);
    SmallVector<Expr> digits = delinearize(
        launch.getGlobalThread(), {0, parts.getCount(), sweep.rows.size, team});
    Point row(b, sweep.body);
    row.bindClamped(sweep.batch, digits[0]);
    parts.enter(row, digits[1]);
    row.bind(sweep.rows, digits[2]);
    row.evaluateKnown();

    RowSums sums(sweep, [](size_t) { return SmallVector<Expr>(); });
    auto addColumns = [&](const Strip &strip) {
      b.forRange(
          strip.begin + digits[3], strip.end(), team, [&](const Expr &column) {
            Point at(&row);
            at.bind(sweep.columns, column);
            for (auto [number, consumer] :
                 llvm::enumerate(sweep.form.consumers))
              b.ifThen(sums.keeps(number, at), [&] {
                sums.addColumn(number, Point(&at)[consumer.op.getTerm()], {});
              });
          });
    };
    Strip own(sweep.rows, digits[2], 1);
    Strip range = getPart(sweep, digits[1], parts.getCount());
    if (!sweep.form.keep || (sweep.columns.size <= tiles.columns).is(true))
      addColumns(range);
    else
      forEachLiveTile(
          b, range, tiles.columns,
          [&](const Strip &columns) {
            TeamScanner scanner(row, own, columns, team);
            return classify(scanner, sweep.form.keep, Effort::Indices).any;
          },
          addColumns);
    sums.combineLanes(team);
    parts.forEachOutput([&](const Output &output) {
      sums.write(row, output, equal(digits[3], 0));
    });
  }
  parts.emitMerge();
}

void lowerVisit(const Sweep &sweep) {
  Emitter &b = sweep.b;
  const Tiles &tiles = sweep.tiles;
  Expr rowBlocks = ceilDiv(sweep.rows.size, tiles.rows);
  Expr warps = sweep.batch.size * rowBlocks;
  Expr parts = countParts(sweep, ceilDiv(warps, tiles.warps));
  Launch launch(b, ceilDiv(warps * parts, tiles.warps), tiles.warps * warpSize);
  SmallVector<Expr> digits =
      delinearize(launch.getGlobalThread(), {0, rowBlocks, parts, warpSize});
  b.ifThen(digits[0] < sweep.batch.size, [&] {
    Point task(b, sweep.body);
    task.bind(sweep.batch, digits[0]);
    task.evaluateKnown();
    Strip rows = Strip(sweep.rows).part(digits[1] * tiles.rows, tiles.rows);
    auto mayAct = [&](const Strip &columns, Effort effort) {
      TeamScanner scanner(task, rows, columns, warpSize);
      Expr any = false;
      for (Operation &op : sweep.body.getBody())
        if (auto check = dyn_cast<kernel::CheckOp>(op))
          any = any | classify(scanner, check.getFailed(), effort).any;
        else if (Access access(&op); access.stored)
          any = any | classify(scanner, access.guard, effort).any;
      return any;
    };
    auto isLive = [&](const Strip &columns) {
      Variable any(b, mayAct(columns, Effort::Indices), b.getI1Type());
      b.ifThen(any.get(), [&] { any.set(mayAct(columns, Effort::Lines)); });
      return any.get();
    };
    auto act = [&](const Strip &columns) {
      b.forRange(rows.begin, rows.end(), 1, [&](const Expr &row) {
        b.forRange(columns.begin + digits[3], columns.end(), warpSize,
                   [&](const Expr &column) {
                     Point at(&task);
                     at.bind(sweep.rows, row);
                     at.bind(sweep.columns, column);
                     at.performEffects();
                   });
      });
    };
    forEachLiveTile(b, getPart(sweep, digits[2], parts), tiles.columns, isLive,
                    act);
  });
}

/// Each lane finds the products of its own column.
static void assumeProducts(const Sweep &sweep, Point &at) {
  Emitter &b = sweep.b;
  for (auto [dot, depth] : llvm::zip(sweep.form.dots, sweep.depths)) {
    Variable sum(b, 0, b.getF32Type());
    b.forRange(0, depth.size, 1, [&](const Expr &position) {
      Point term(&at);
      term.bind(depth, position);
      Expr x = term[dot.row.value];
      sum.set(sum.get() + x * term[dot.column.value]);
    });
    at.assume(dot.op, sum.get());
  }
}

/// Adds the kept ones of a column for each lane, with lanes along the width.
static void addColumns(const Sweep &sweep, const RowSums &sums,
                       const Point &tile, const Expr &first, const Expr &end) {
  Emitter &b = sweep.b;
  Value keep = sweep.form.keep;
  Point at(&tile);
  Expr column = first + laneNumber(b);
  at.bindClamped(sweep.columns, column);
  Expr isLive = column < end;
  if (keep && !sweep.body.uses<kernel::DotOp>(keep))
    isLive = isLive & at[keep];
  b.ifThen(anyLane(isLive), [&] {
    assumeProducts(sweep, at);
    for (auto [number, consumer] : llvm::enumerate(sweep.form.consumers)) {
      kernel::AccumulateOp op = consumer.op;
      Expr term = at[op.getTerm()];
      Expr factor = op.getFactor() ? at[op.getFactor()] : Expr();
      Variable left(b, ballot(isLive & sums.keeps(number, at)));
      b.whileLoop([&] { return !equal(left.get(), 0); },
                  [&] {
                    Expr lane = b.make<math::CountTrailingZerosOp>(
                        left.get().getValue());
                    left.set(left.get() & (left.get() - 1));
                    Point other(&tile);
                    other.bind(sweep.columns, first + lane);
                    SmallVector<Expr> values =
                        sums.evaluateAcross(number, other, op.getValue());
                    if (op.getFactor())
                      for (Expr &value : values)
                        value = value * shuffleFrom(factor, lane);
                    sums.addColumn(number, shuffleFrom(term, lane), values);
                  });
    }
  });
}

void redoRow(const Sweep &sweep, const Plan &plan, const Parts &parts,
             const Task &task, const Plan::Walk &walk, const Expr &row) {
  Emitter &b = sweep.b;
  Expr lane = laneNumber(b);
  Point at(&task.at);
  at.bind(sweep.rows, row);
  RowSums sums(sweep, [&](size_t consumer) {
    Stretch own = sweep.getWidth(consumer, task.widthShare);
    int64_t count =
        sweep.form.getTileWidth(sweep.form.consumers[consumer], sweep.tiles);
    SmallVector<Expr> places;
    for (int64_t i = 0; i < count; i += warpSize)
      places.push_back(
          select(lane + i < count, own.begin + lane + i, own.group->size));
    return places;
  });

  // The parts' ranges meet, so they take in the tiles that the plan left out.
  auto getBorder = [&](const Expr &step) {
    Variable border(b, sweep.tileCount);
    b.ifThen(walk.first + step < walk.live,
             [&] { border.set(plan.getEntry(walk, step) / 2); });
    return border.get();
  };
  Expr begin = select(equal(task.part, 0), 0, getBorder(0));
  b.forRange(begin, getBorder(walk.count), 1, [&](const Expr &number) {
    Point tile(&at);
    Expr first = sweep.enter(tile, sweep.decode(number * 2)).begin;
    Expr end = min(first + sweep.tiles.columns, sweep.columns.size);
    b.forRange(first, end, warpSize, [&](const Expr &column) {
      addColumns(sweep, sums, tile, column, end);
    });
  });
  parts.forEachOutput([&](const Output &output) {
    sums.write(at, output, equal(lane, 0) & equal(task.widthShare, 0));
  });
}

} // namespace attn::gpu
