#include "CPU/Schedules/Sweep.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace attn::cpu {

Sweep::Sweep(Emitter &b, kernel::SweepOp op, const Tiles &tiles,
             std::optional<int64_t> surveyNumber)
    : b(b), program(op), tiles(tiles), batch(b, axes, Role::Batch),
      rows(b, axes, Role::Row), columns(b, axes, Role::Column),
      width(b, axes, Role::Width), parts(b, axes, Role::Part),
      surveyNumber(surveyNumber) {
  for (tile::ContractOp product : program.products) {
    Dot &dot = dots.emplace_back(
        Dot{product.getLhs(), product.getRhs(), product,
            AxisGroup(b, axes, Role::Depth, product.getDepth())});
    dot.isPaired = takesPairs(product) && !dot.depth.axes.empty() &&
                   (dot.depth.extents.back() % 2).is(0) &&
                   !liesAlong(dot.column, columns, dot.depth);
  }
  SmallVector<Value> allValues;
  for (const tile::Reduction &sum : program.reductions) {
    widths.emplace_back(b, axes, Role::Width, sum.width);
    if (sum.values)
      allValues.push_back(sum.values);
  }
  if (allValues.size() == 1 && tiles.tasks == 0)
    values = allValues[0];
}

Expr Sweep::totalWidth() const {
  Expr total = 0;
  for (const tile::Reduction &sum : program.reductions)
    if (sum.isWide())
      total = total + widthOf(sum).size;
  return total;
}

Expr Sweep::cachedPanels(const Expr &floatsPerRow) const {
  return tiles.blockBytes / (max(floatsPerRow, 16) * (4 * tiles.panel));
}

Expr Sweep::wantedTasks(int64_t perWorker) const {
  Expr workers = b(kernel::WorkersOp::create(b));
  return select(workers > 1, workers * perWorker, 1);
}

Expr Sweep::blockRows(const Expr &floatsPerRow,
                      const Expr &wantedBlocks) const {
  // Below this many panels, packing a tile costs more than balance gains.
  constexpr int64_t worthwhile = 8;
  Expr panels = max(ceilDiv(rows.size, tiles.panel), 1);
  Expr allPanels = panels * batch.size;
  Expr workers = b(kernel::WorkersOp::create(b));
  Expr balanced = max(ceilDiv(allPanels, wantedBlocks),
                      min(ceilDiv(allPanels, workers), worthwhile));
  Expr cached = cachedPanels(floatsPerRow);
  Expr blocks = ceilDiv(panels, max(min(cached, balanced), 1));
  return ceilDiv(panels, blocks) * tiles.panel;
}

bool Sweep::isBlocked(const Dot &dot) const {
  std::optional<int64_t> depth = dot.depth.size.getConstant();
  return tiles.rowLanes && (!depth || *depth > tiles.wholeDepth);
}

Expr Sweep::packedDepth() const {
  Expr total = 0;
  for (const Dot &dot : dots)
    total = total + (isBlocked(dot) ? tiles.depthBlock : dot.depth.size);
  return total;
}

void Sweep::withWholePanel(const Strip &panel,
                           function_ref<void(const Strip &)> body) const {
  b.ifThen(
      tiles.tail > 0 ? panel.count > tiles.tail : true,
      [&] { body(panel.withCount(tiles.panel)); },
      [&] { body(panel.withCount(tiles.tail)); });
}

void Sweep::enterBatch(Task &task, const Expr &position) {
  batchPosition = position;
  task.enterBatch(batch, position);
}

Sweep::Place Sweep::locateBlock(const Expr &number,
                                const Expr &blockRows) const {
  Expr blocks = max(ceilDiv(rows.size, blockRows), 1);
  // Later rows tend to see more columns, and long tasks should start first.
  return {siblings.locate(number / blocks),
          (blocks - 1 - number % blocks) * blockRows};
}

Strip Sweep::enterBlock(Task &task, const Expr &number, const Expr &blockRows) {
  Place place = locateBlock(number, blockRows);
  enterBatch(task, place.batch);
  return Strip(rows).part(place.row, blockRows);
}

Liveness Sweep::classify(Task &task, const tile::Predicates &predicates,
                         const Strip &someRows, const Strip &someColumns,
                         Effort effort, const Expr &visitsFills) const {
  auto classifyRows = [&](const Strip &strip) {
    VectorScanner scanner(task, strip, someColumns, tiles.vectorBytes());
    return attn::classify(scanner, predicates, effort, visitsFills);
  };
  if (effort == Effort::Indices || !tiles.rowLanes || rows.axes.size() < 2 ||
      !(axes.of(predicates.getAll()) & axes.of(rows.axes.back())))
    return classifyRows(someRows);

  // The last rows of one head and the first of the next would have all the
  // others between their bounds, so they are classified apart.
  Expr length = max(rows.extents.back(), 1);
  Expr head = select(someRows.count < length, length - someRows.begin % length,
                     someRows.count);
  Variable any(b, false, b.getI1Type()), all(b, true, b.getI1Type());
  b.forRange(0, select(head < someRows.count, 2, 1), 1, [&](const Expr &half) {
    Expr isFirst = equal(half, 0);
    Liveness live = classifyRows(someRows.part(
        select(isFirst, 0, head), select(isFirst, head, someRows.count)));
    any.set(any.get() | live.any);
    all.set(all.get() & live.all);
  });
  return {any.get(), all.get()};
}

Expr Sweep::endsWith(Task &task, const Strip &someRows,
                     const Strip &tile) const {
  Expr first = min(tile.end(), columns.size - 1);
  Strip rest(columns, first, columns.size - first);
  return (tile.end() >= columns.size) | !mayBeLive(task, someRows, rest);
}

void Sweep::forEachLivePart(
    const Strip &tile, function_ref<Liveness(const Strip &)> classify,
    function_ref<void(const Strip &, const Expr &)> body) const {
  if (program.predicates.getAll().empty())
    return body(tile, true);
  Variable done(b, 0), leap(b, tile.count), start(b, 0), end(b, 0);
  Variable isFull(b, true, b.getI1Type()), grows(b, true, b.getI1Type());
  // A mixed stretch is halved down to one step. After a dead or full one, all
  // the rest of the tile is tried.
  auto takeStretch = [&] {
    Strip stretch = tile.part(done.get(), leap.get());
    Liveness live = classify(stretch);
    Expr isMixed = live.any & !live.all;
    b.ifThen(
        isMixed & (stretch.count > tiles.trim),
        [&] { leap.set(roundUp(stretch.count / 2, tiles.trim)); },
        [&] {
          Expr isEmpty = equal(start.get(), end.get());
          Expr next = done.get() + stretch.count;
          done.set(next);
          leap.set(select(isMixed, tiles.trim, tile.count));
          start.set(select(isEmpty & !live.any, next, start.get()));
          end.set(select(isEmpty | live.any, next, end.get()));
          isFull.set(isFull.get() & !isMixed);
          grows.set(isEmpty | live.any);
        });
  };
  auto takePart = [&] {
    start.set(done.get());
    end.set(done.get());
    isFull.set(true);
    grows.set(true);
    b.whileLoop([&] { return grows.get() & (done.get() < tile.count); },
                takeStretch);
    Strip part(columns, tile.begin + start.get(), end.get() - start.get());
    b.ifThen(part.count > 0, [&] { body(part, isFull.get()); });
  };
  b.whileLoop([&] { return done.get() < tile.count; }, takePart);
}

void Sweep::survey(const Expr &isFirstVisit, const Strip &someRows,
                   const Strip &someColumns, const Expr &full) const {
  if (!surveyNumber)
    return;
  SmallVector<Expr> facts{
      *surveyNumber,     batchPosition + siblings.getCurrent(),
      someRows.begin,    someRows.count,
      someColumns.begin, someColumns.count,
      select(full, 1, 0)};
  b.ifThen(isFirstVisit, [&] {
    kernel::SurveyOp::create(
        b, llvm::map_to_vector(facts, [&](Expr &x) { return b.value(x); }));
  });
}

bool Sweep::liesAlong(Value value, const AxisGroup &group,
                      const AxisGroup &other) const {
  if (group.axes.empty() || other.axes.empty())
    return other.axes.empty();
  auto countAlong = [&](Value axis) {
    return llvm::count_if(loadsBehind(axes, value), [&](kernel::LoadOp load) {
      return axes.varies(load, group.role) && axes.varies(load, other.role) &&
             axes.isContiguousAlong(load, axis);
    });
  };
  return countAlong(group.axes.back()) > countAlong(other.axes.back());
}

Expr paddedStride(const Expr &count) {
  constexpr int64_t floatsPerLine = 16;
  return (ceilDiv(count, floatsPerLine) | 1) * floatsPerLine;
}

} // namespace attn::cpu
