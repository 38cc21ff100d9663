// Sweeps that make no use of tensor cores: threads walk rows element by
// element.

#include "GPU/Emit/Scanner.h"
#include "GPU/Schedules/Kernels.h"
#include "GPU/Sweep/RowSums.h"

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

} // namespace attn::gpu
