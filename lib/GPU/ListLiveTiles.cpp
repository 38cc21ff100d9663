#include "Codegen/TileSizes.h"
#include "GPU/Emit/Scanner.h"
#include "GPU/Passes.h"
#include "GPU/Sweep/TileList.h"

using namespace mlir;

namespace attn::gpu {

#define GEN_PASS_DEF_LISTLIVETILES
#include "GPU/Passes.h.inc"

namespace {

/// The lanes that classify a tile together, by how much they have to read.
int64_t chooseTeam(const Form &form) {
  const Body &body = form.body;
  int64_t team = 1;
  for (Value predicate : form.program.predicates.getAll())
    for (kernel::LoadOp load : loadsBehind(body, predicate))
      if (body.isMatrix(load))
        team = warpSize;
      else if (!body.isUniform(load))
        team = std::max<int64_t>(team, 4);
  return team;
}

/// A block writes one record.
class RecordWriter {
  using enum TileList::Word;
  static constexpr int64_t longestList = TileList::longestList;

public:
  RecordWriter(const TileList &list, Launch &launch, int64_t team)
      : list(list), sweep(list.sweep), form(sweep.form), b(list.b),
        launch(launch), team(team), at(b, sweep.body), rows(sweep.rows),
        exchange(launch.reserve(warpSize * 4, 4)),
        record(b.toIndex(launch.block) * list.recordSize +
               TileList::firstRecord) {
    SmallVector<Expr> digits = delinearize(launch.block, {0, sweep.rowBlocks});
    at.bind(list.batch, digits[0]);
    at.evaluateKnown();
    rows = rows.part(digits[1] * sweep.tiles.rows, sweep.tiles.rows);
  }
  void write();

private:
  Expr number(const Expr &literal) {
    return b.constant(literal, b.getI32Type());
  }
  void store(const Expr &place, const Expr &value);
  Expr gather(const Expr &value);
  Expr largest(const Expr &value);
  Liveness classify(const ColumnTile &tile, Effort effort);
  Expr hasFilledRow(const Expr &listed);

  const TileList &list;
  const GridSweep &sweep;
  const Form &form;
  Emitter &b;
  Launch &launch;
  int64_t team;
  Thread at;
  Strip rows;
  Expr exchange, record;
};

void RecordWriter::store(const Expr &place, const Expr &value) {
  Value index = b.toIndex(place).getValue();
  memref::StoreOp::create(b, number(value).getValue(), list.memory, index);
}

/// Gives lane i the `value` of warp i, or zero if there is no such warp.
Expr RecordWriter::gather(const Expr &value) {
  Expr lane = laneNumber(b);
  b.ifThen(equal(lane, 0), [&] {
    storeShared(exchange + launch.thread / warpSize * 4, value);
  });
  syncBlock(b);
  Expr warps = launch.threads / warpSize;
  Expr loaded = loadShared(exchange + min(lane, warps - 1) * 4, b.getI32Type());
  syncBlock(b);
  return select(lane < warps, loaded, 0);
}

/// Over the block, of numbers that are not negative.
Expr RecordWriter::largest(const Expr &value) {
  return combineLanes(gather(combineLanes(value, warpSize, max)), warpSize,
                      max);
}

Liveness RecordWriter::classify(const ColumnTile &tile, Effort effort) {
  Thread inTile(&at);
  Strip columns =
      Strip(sweep.columns)
          .part(sweep.enter(inTile, tile).begin, sweep.tiles.columns);
  TeamScanner scanner(inTile, rows, columns, team);
  return attn::classify(scanner, form.program.predicates, effort);
}

/// Whether some row has nothing but the fill in the listed tiles.
Expr RecordWriter::hasFilledRow(const Expr &listed) {
  const tile::Predicates &predicates = form.program.predicates;
  if (sweep.body.uses<tile::ContractOp>(predicates.getAll()))
    return true;
  int64_t looks = llvm::divideCeilSigned(sweep.tiles.columns, warpSize);
  Variable row(b, launch.thread / warpSize), isFound(b, true);
  auto searchRow = [&] {
    Thread inRow(&at);
    inRow.bind(sweep.rows, rows.begin + row.get());
    Variable look(b, number(0));
    isFound.set(false);
    b.whileLoop([&] { return !isFound.get() & (look.get() < listed * looks); },
                [&] {
                  Thread point(&inRow);
                  Expr place = b.toIndex(look.get() / looks);
                  TileAxis tile = sweep.enter(
                      point, sweep.decode(list.read(record + List + place)));
                  point.bindClamped(sweep.columns,
                                    tile.begin + look.get() % looks * warpSize +
                                        laneNumber(b));
                  Expr kept = point.isLive(predicates);
                  isFound.set(anyLane(kept & point[predicates.unfilled]));
                  look.set(look.get() + 1);
                });
    row.set(row.get() + launch.threads / warpSize);
  };
  b.whileLoop([&] { return isFound.get() & (row.get() < rows.count); },
              searchRow);
  return largest(select(isFound.get(), 0, number(1))) > 0;
}

void RecordWriter::write() {
  Expr lane = laneNumber(b), tileCount = sweep.tileCount;
  // The unlisted tiles are measured from both ends, so that zero means none.
  Variable count(b, number(0)), fromEnd(b, number(0)), toLast(b, number(0));
  Variable hasFull(b, number(0));
  b.forRange(0, tileCount, launch.threads / team, [&](const Expr &base) {
    Expr index = base + launch.thread / team;
    ColumnTile tile = sweep.decode(min(index, tileCount - 1) * 2);
    Liveness live = classify(tile, team == 1 ? Effort::Lines : Effort::Indices);
    Variable any(b, live.any & (index < tileCount)), all(b, live.all);
    if (team > 1)
      b.ifThen(any.get() & !all.get(), [&] {
        Liveness scanned = classify(tile, Effort::Area);
        any.set(scanned.any);
        all.set(scanned.all);
      });
    Expr isLive = any.get() & equal(launch.thread % team, 0);
    hasFull.set(select(isLive & all.get(), 1, hasFull.get()));

    auto countBits = [&](const Expr &x) { return b.make<math::CtPopOp>(x); };
    Expr bits = ballot(isLive), counts = gather(countBits(bits));
    Expr below = b.make<arith::ShLIOp>(number(1), lane) - 1;
    Expr place =
        count.get() + countBits(bits & below) +
        combineLanes(select(lane < launch.thread / warpSize, counts, 0),
                     warpSize, operator+);
    count.set(count.get() + combineLanes(counts, warpSize, operator+));
    b.ifThen(isLive, [&] {
      b.ifThen(
          place < longestList,
          [&] {
            Expr isMixed = !all.get() | sweep.isRagged(tile);
            store(record + List + b.toIndex(place),
                  index * 2 + select(isMixed, number(1), 0));
          },
          [&] {
            fromEnd.set(max(fromEnd.get(), tileCount - index));
            toLast.set(index + 1);
          });
    });
  });

  Variable listed(b, min(count.get(), longestList)), rest(b, number(0));
  b.ifThen(count.get() > longestList, [&] {
    rest.set(tileCount - largest(fromEnd.get()));
    count.set(longestList + largest(toLast.get()) - rest.get());
  });
  // A row of nothing but fills gives them all a weight.
  if (form.program.needsFills)
    b.ifThen(equal(largest(hasFull.get()), 0), [&] {
      b.ifThen(hasFilledRow(listed.get()), [&] {
        listed.set(0);
        rest.set(0);
        count.set(tileCount);
      });
    });
  b.ifThen(equal(launch.thread, 0), [&] {
    store(record + Listed, listed.get());
    store(record + Rest, rest.get());
    store(record + Live, count.get());
    b.ifThen(equal(launch.block, 0), [&] { store(0, 0); });
  });
}

void listLiveTiles(kernel::SweepOp op) {
  Form form(op);
  if (!form.hasProducts() || form.program.predicates.getAll().empty())
    return;
  Emitter b(op.getLoc(), op);
  GridSweep sweep(b, form, GPUTiles::read(op));
  TileList list(sweep);
  // A sweep without tasks needs no list, whatever its predicate would read.
  Expr records =
      select(sweep.batch.size > 0, list.batch.size * sweep.rowBlocks, 0);
  Expr words = b.toIndex(records) * list.recordSize;
  list.memory = b.allocate(b.getI32Type(), words + TileList::firstRecord);
  auto end = OpBuilder::atBlockEnd(op.getBody());
  simt::TileListOp::create(end, op.getLoc(), list.memory);
  int64_t team = chooseTeam(form);
  Launch launch(b, sweep.limit(records), team == 1 ? 256 : 512);
  RecordWriter(list, launch, team).write();
}

struct ListLiveTilesPass : impl::ListLiveTilesBase<ListLiveTilesPass> {
  void runOnOperation() override {
    for (kernel::SweepOp sweep :
         kernel::getKernels<kernel::SweepOp>(getOperation())) {
      if (failed(checkHasTiles<GPUTiles>(sweep, "attn-gpu-choose-tiles")))
        return signalPassFailure();
      listLiveTiles(sweep);
    }
  }
};

} // namespace

} // namespace attn::gpu
