#include "GPU/Sweep/Plan.h"

#include "GPU/Emit/Scanner.h"

using namespace mlir;

namespace attn::gpu {
namespace {

/// A record's words. Tiles that the list has no room for are taken as mixed,
/// from the first to the last: that keeps the plan linear in the length.
enum Word : int64_t { Listed, Rest, Live, List };
constexpr int64_t longestList = 2048;
/// The first word counts tasks.
constexpr int64_t firstRecord = 1;

AxisList getTestedBatchAxes(const Form &form) {
  const Body &body = form.body;
  Body::Set tested = form.getTestedAxes();
  return llvm::filter_to_vector<4>(body.withRole(Role::Batch), [&](Value axis) {
    return (tested & body.of(axis)) != 0;
  });
}

/// The lanes that classify a tile together, by how much they have to read.
int64_t chooseTeam(const Form &form) {
  const Body &body = form.body;
  int64_t team = 1;
  for (Value predicate : form.program.predicates.getAll())
    for (kernel::LoadOp load : loadsBehind(body, predicate))
      if (body.varies(load, Role::Row) && body.varies(load, Role::Column))
        team = warpSize;
      else if (!body.isUniform(load))
        team = std::max<int64_t>(team, 4);
  return team;
}

} // namespace

/// A block writes one record.
class Plan::Writer {
public:
  Writer(const Plan &plan, Launch &launch, int64_t team)
      : plan(plan), sweep(plan.sweep), form(sweep.form), b(plan.b),
        launch(launch), team(team), at(b, sweep.body), rows(sweep.rows),
        exchange(launch.reserve(warpSize * 4, 4)),
        record(b.indexCast(launch.block, b.getIndexType()) * plan.recordSize +
               firstRecord) {
    SmallVector<Expr> digits = delinearize(launch.block, {0, sweep.rowBlocks});
    at.bind(plan.batch, digits[0]);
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

  const Plan &plan;
  const Sweep &sweep;
  const Form &form;
  Emitter &b;
  Launch &launch;
  int64_t team;
  Point at;
  Strip rows;
  Expr exchange, record;
};

void Plan::Writer::store(const Expr &place, const Expr &value) {
  Value index = b.indexCast(place, b.getIndexType()).getValue();
  memref::StoreOp::create(b, number(value).getValue(), plan.memory, index);
}

/// Gives lane i the `value` of warp i, or zero if there is no such warp.
Expr Plan::Writer::gather(const Expr &value) {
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
Expr Plan::Writer::largest(const Expr &value) {
  return combineLanes(gather(combineLanes(value, warpSize, max)), warpSize,
                      max);
}

Liveness Plan::Writer::classify(const ColumnTile &tile, Effort effort) {
  Point inTile(&at);
  Strip columns =
      Strip(sweep.columns)
          .part(sweep.enter(inTile, tile).begin, sweep.tiles.columns);
  TeamScanner scanner(inTile, rows, columns, team);
  return attn::classify(scanner, form.program.predicates, effort);
}

/// Whether some row has nothing but the fill in the listed tiles.
Expr Plan::Writer::hasFilledRow(const Expr &listed) {
  const tile::Predicates &predicates = form.program.predicates;
  if (sweep.body.uses<tile::ContractOp>(predicates.getAll()))
    return true;
  Type i1 = b.getI1Type();
  int64_t looks = llvm::divideCeilSigned(sweep.tiles.columns, warpSize);
  Variable row(b, launch.thread / warpSize), isFound(b, true, i1);
  auto searchRow = [&] {
    Point inRow(&at);
    inRow.bind(sweep.rows, rows.begin + row.get());
    Variable look(b, number(0));
    isFound.set(false);
    b.whileLoop([&] { return !isFound.get() & (look.get() < listed * looks); },
                [&] {
                  Point point(&inRow);
                  Expr place =
                      b.indexCast(look.get() / looks, b.getIndexType());
                  Stretch tile = sweep.enter(
                      point, sweep.decode(plan.read(record + List + place)));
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

void Plan::Writer::write() {
  Type i1 = b.getI1Type();
  Expr lane = laneNumber(b), tileCount = sweep.tileCount;
  // The unlisted tiles are measured from both ends, so that zero means none.
  Variable count(b, number(0)), fromEnd(b, number(0)), toLast(b, number(0));
  Variable hasFull(b, number(0));
  b.forRange(0, tileCount, launch.threads / team, [&](const Expr &base) {
    Expr index = base + launch.thread / team;
    ColumnTile tile = sweep.decode(min(index, tileCount - 1) * 2);
    Liveness live = classify(tile, team == 1 ? Effort::Lines : Effort::Indices);
    Variable any(b, live.any & (index < tileCount), i1), all(b, live.all, i1);
    if (team > 1)
      b.ifThen(any.get() & !all.get(), [&] {
        Liveness scanned = classify(tile, Effort::Area);
        any.set(scanned.any);
        all.set(scanned.all);
      });
    Expr isLive = any.get() & equal(launch.thread % team, 0);
    hasFull.set(select(isLive & all.get(), 1, hasFull.get()));

    auto countBits = [&](const Expr &x) {
      return b.make<math::CtPopOp>(x.getValue());
    };
    Expr bits = ballot(isLive), counts = gather(countBits(bits));
    Expr below =
        b.make<arith::ShLIOp>(number(1).getValue(), lane.getValue()) - 1;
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
            store(record + List + b.indexCast(place, b.getIndexType()),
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

Plan::Plan(const Sweep &sweep)
    : sweep(sweep), b(sweep.b),
      batch(sweep.makeGroup(Role::Batch, getTestedBatchAxes(sweep.form))) {
  if (sweep.form.program.predicates.getAll().empty())
    return;
  Type index = b.getIndexType();
  // A sweep without tasks needs no plan, whatever its predicate would read.
  Expr records = select(sweep.batch.size > 0, batch.size * sweep.rowBlocks, 0);
  recordSize = b.indexCast(min(sweep.tileCount, longestList) + List, index);
  memory = memref::AllocOp::create(
      b, MemRefType::get(ShapedType::kDynamic, b.getI32Type()),
      b.value(b.indexCast(records, index) * recordSize + firstRecord));
  int64_t team = chooseTeam(sweep.form);
  Launch launch(b, sweep.limit(records), team == 1 ? 256 : 512);
  Writer(*this, launch, team).write();
}

Expr Plan::read(const Expr &place) const {
  return b(memref::LoadOp::create(b, memory, place.getValue()));
}

Plan::Walk Plan::open(const Task &task) const {
  Walk walk;
  walk.live = sweep.tileCount;
  if (memory) {
    Expr position = 0;
    for (auto [axis, extent] : llvm::zip(batch.axes, batch.extents))
      position =
          position * extent + b.indexCast(task.at.find(axis), extent.getType());
    walk.record = b.indexCast(position * sweep.rowBlocks + task.rowBlock,
                              b.getIndexType()) *
                      recordSize +
                  firstRecord;
    walk.listed = read(walk.record + Listed);
    walk.rest = read(walk.record + Rest);
    walk.live = read(walk.record + Live);
  }
  Expr share = ceilDiv(walk.live, sweep.partCount);
  walk.first = min(task.part * share, walk.live);
  walk.count = min(share, walk.live - walk.first);
  return walk;
}

Expr Plan::getEntry(const Walk &walk, const Expr &step) const {
  Expr place = walk.first + step;
  if (!memory)
    return place * 2 + select(sweep.isRagged(sweep.decode(place * 2)),
                              b.constant(1, place.getType()), 0);
  Variable entry(b, (walk.rest + place - walk.listed) * 2 + 1);
  b.ifThen(place < walk.listed, [&] {
    entry.set(read(walk.record + List + b.indexCast(place, b.getIndexType())));
  });
  return entry.get();
}

Expr Plan::takeNumber() const {
  Value one = b.value(1, b.getI32Type());
  return b(memref::AtomicRMWOp::create(b, arith::AtomicRMWKind::addi, one,
                                       memory, b.value(0)));
}

} // namespace attn::gpu
