// Sweeps that make no use of tensor cores: threads walk rows element by
// element.

#include "GPU/Emit/Scanner.h"
#include "GPU/Schedules/Kernels.h"
#include "GPU/Sweep/RowSums.h"

using namespace mlir;

namespace attn::gpu {

static Strip getPart(const GridSweep &sweep, const Expr &part,
                     const Expr &parts) {
  Expr length = roundUp(ceilDiv(sweep.columns.size, parts), warpSize);
  return Strip(sweep.columns)
      .part(min(part * length, sweep.columns.size), length);
}

void lowerReduction(const GridSweep &sweep) {
  Emitter &b = sweep.b;
  const GPUTiles &tiles = sweep.tiles;
  tile::Predicates predicates{sweep.form.program.predicates.live, {}};
  int64_t team = tiles.team, threads = tiles.warps * warpSize;
  Expr work = sweep.batch.size * sweep.rows.size * team * sweep.partCount;
  Launch launch(b, ceilDiv(work, threads), threads);
  SmallVector<Expr> digits = delinearize(
      launch.getGlobalThread(), {0, sweep.partCount, sweep.rows.size, team});
  Thread row(b, sweep.body);
  row.bindClamped(sweep.batch, digits[0]);
  row.bind(sweep.parts, digits[1]);
  row.bind(sweep.rows, digits[2]);
  row.evaluateKnown();

  RowSums sums(sweep);
  auto addColumns = [&](const Strip &strip) {
    b.forRange(strip.begin + digits[3], strip.end(), team,
               [&](const Expr &column) {
                 Thread at(&row);
                 at.bind(sweep.columns, column);
                 b.ifThen(at.isLive(predicates), [&] { sums.update(at); });
               });
  };
  Strip own(sweep.rows, digits[2], 1);
  Strip range = getPart(sweep, digits[1], sweep.partCount);
  if (predicates.live.empty() || (sweep.columns.size <= tiles.columns).is(true))
    addColumns(range);
  else
    forEachLiveTile(
        b, range, tiles.columns,
        [&](const Strip &columns) {
          TeamScanner scanner(row, own, columns, team);
          return classify(scanner, predicates, Effort::Indices).any;
        },
        addColumns);
  sums.combineLanes(row, team);
  sums.write(row, equal(digits[3], 0));
}

/// A team of lanes takes one position in the width of one row.
void lowerMerge(const GridSweep &sweep) {
  constexpr int64_t threads = 256;
  Emitter &b = sweep.b;
  auto wide = [&](const Expr &x) { return b.toIndex(x); };
  int64_t team = sweep.tiles.merge;
  Expr width = 1;
  for (const AxisGroup &group : sweep.widths)
    width = max(width, wide(group.size));
  Expr work = wide(sweep.batch.size) * wide(sweep.rows.size) * width * team;
  Launch launch(b, select(sweep.partCount > 0, ceilDiv(work, threads), 0),
                threads);
  SmallVector<Expr> digits = delinearize(
      launch.getGlobalThread(), {0, wide(sweep.rows.size), width, team});
  for (Expr &digit : digits)
    digit = b.indexCast(digit, sweep.positionType);
  Thread row(b, sweep.body);
  row.bindClamped(sweep.batch, digits[0]);
  row.bind(sweep.rows, digits[1]);
  row.actOnlyIf(equal(digits[3], 0));

  RowSums sums(sweep, [&](auto &) { return SmallVector<Expr>{digits[2]}; });
  b.forRange(digits[3], sweep.partCount, team, [&](const Expr &part) {
    Thread at(&row);
    at.bind(sweep.parts, part);
    sums.merge(at);
  });
  sums.combineLanes(row, team);
  sums.write(row, equal(digits[2], 0));
}

void lowerVisit(const GridSweep &sweep) {
  Emitter &b = sweep.b;
  const GPUTiles &tiles = sweep.tiles;
  Expr rowBlocks = ceilDiv(sweep.rows.size, tiles.rows);
  Expr warps = sweep.batch.size * rowBlocks;
  Expr parts = countParts(sweep, ceilDiv(warps, tiles.warps));
  Launch launch(b, ceilDiv(warps * parts, tiles.warps), tiles.warps * warpSize);
  SmallVector<Expr> digits =
      delinearize(launch.getGlobalThread(), {0, rowBlocks, parts, warpSize});
  b.ifThen(digits[0] < sweep.batch.size, [&] {
    Thread task(b, sweep.body);
    task.bind(sweep.batch, digits[0]);
    task.evaluateKnown();
    Strip rows = Strip(sweep.rows).part(digits[1] * tiles.rows, tiles.rows);
    auto mayAct = [&](const Strip &columns, Effort effort) {
      TeamScanner scanner(task, rows, columns, warpSize);
      return classify(scanner, sweep.form.program.predicates, effort).any;
    };
    auto isLive = [&](const Strip &columns) {
      Variable any(b, mayAct(columns, Effort::Indices));
      b.ifThen(any.get(), [&] { any.set(mayAct(columns, Effort::Lines)); });
      return any.get();
    };
    auto act = [&](const Strip &columns) {
      b.forRange(rows.begin, rows.end(), 1, [&](const Expr &row) {
        b.forRange(columns.begin + digits[3], columns.end(), warpSize,
                   [&](const Expr &column) {
                     Thread at(&task);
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
