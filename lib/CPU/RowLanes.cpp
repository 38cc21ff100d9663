// Lanes along the rows. Row statistics need no horizontal reductions, and both
// products share one micro-kernel over packed operands.

#include "CPU/Layout.h"
#include "CPU/LineValues.h"
#include "CPU/Packing.h"

#include <deque>

using namespace mlir;

namespace attn::cpu {
namespace {

/// Whether `value` is a lone matrix load, at most converted, that is better
/// packed than gathered lane by lane.
bool isPackedMatrix(const Sweep &sweep, Value value) {
  const kernel::Axes &axes = sweep.axes;
  if (!axes.varies(value, Role::Row) || !axes.varies(value, Role::Column) ||
      !(value.getType().isF32() || value.getType().isInteger(1)))
    return false;
  for (Operation *op = value.getDefiningOp(); op && !isa<kernel::DotOp>(op);) {
    if (auto load = dyn_cast<kernel::LoadOp>(op))
      return !axes.uses<kernel::DotOp>(load) &&
             (axes.isContiguousAlong(load, sweep.columns.axes.back()) ||
              axes.isContiguousAlong(load, sweep.rows.axes.back()));
    auto varying = llvm::filter_to_vector(
        op->getOperands(), [&](Value x) { return !axes.isUniform(x); });
    op = varying.size() == 1 ? varying[0].getDefiningOp() : nullptr;
  }
  return false;
}

class RowLanes : public Layout {
public:
  RowLanes(Task &task, const Sweep &sweep, kernel::AccumulateOp consumer,
           const Span &block, const Expr &blockRows)
      : task(task), sweep(sweep), tiles(sweep.tiles), block(block),
        lookahead(task, sweep, consumer.getValue()),
        rowValues(bodyValues(consumer, sweep.rows, blockRows)),
        columnValues(bodyValues(consumer, sweep.columns, tiles.columns)) {
    for (const Sweep::Dot &dot : sweep.dots)
      producers.emplace_back(task, sweep, dot, block, blockRows,
                             /*wholeBlock=*/false, lookahead);
    if (consumer.getValue())
      values.emplace(task, sweep, consumer.getValue(), sweep.width,
                     sweep.width.size);
    for (Tile &memory : scoreMemory)
      memory = scoreScratch();
    // Less scratch leaves more of the first-level cache to the operands.
    scoresReplaceProducts =
        !sweep.dots.empty() && !sweep.isBlocked(sweep.dots[0]) &&
        !sweep.axes.uses<kernel::DotOp>(consumer.getFactor());

    forEachPart(task.b, block, tiles.panel, [&](const Span &panel, Expr) {
      rowValues.compute(panel, block.begin);
      rowValues.pad(panel, tiles.panel, block.begin);
    });
  }

  void prepareTile(const Span &tile) override {
    lookahead.fillAfter(tile);
    for (Producer &producer : producers)
      producer.prepare(tile);
    if (values)
      values->pack(tile, sweep.width);
    columnValues.compute(tile, tile.begin);
  }

  Staged produce(const Patch &patch) override {
    Staged staged;
    for (auto [dot, producer] : llvm::zip(sweep.dots, producers)) {
      producer.produce(patch.panel, patch.tile, patch.columns);
      staged[dot.product] = producer.getProducts(patch.panel, patch.tile);
    }
    rowValues.addTo(staged, block.begin);
    columnValues.addTo(staged, patch.tile.begin);
    return staged;
  }

  void stage(const Patch &patch, Value root, ValueRange assumed,
             Staged &staged) override {
    sweep.axes.walkBack(root, [&](Value part) {
      if (staged.contains(part) || llvm::is_contained(assumed, part))
        return false;
      if (!isPackedMatrix(sweep, part))
        return true;
      // Starting on a whole vector keeps scalar remainders to the last tile.
      Expr skipped =
          (patch.columns.begin - patch.tile.begin) / tiles.lanes * tiles.lanes;
      Span columns = patch.tile.part(
          skipped,
          roundUp(patch.columns.end() - patch.tile.begin, tiles.lanes) -
              skipped);
      Tile memory = scoreScratch(), packed = scoresIn(memory, patch);
      packPanel(task, sweep, part, patch.panel, columns, tiles.columns, packed);
      repeatLastRow(memory, patch);
      staged[part] = packed;
      return false;
    });
  }

  Tile getScores(const Patch &patch, unsigned which) override {
    if (which == 0 && scoresReplaceProducts)
      return producers.front().getProducts(patch.panel, patch.tile);
    return scoresIn(scoreMemory[which], patch);
  }

  void forEachScore(const Patch &patch, const Staged &staged, bool isShort,
                    function_ref<void(Point &)> body) override {
    task.generic({{patch.columns, allLanes(patch)},
                  Role::Row,
                  tiles.panel,
                  std::nullopt,
                  isShort ? 4 : 1},
                 staged, body);
  }

  void consume(const Patch &patch, const Tile &weights, const Tile &sums,
               const Tile *rescale) override {
    multiply(task, sweep, sweep.width, patch.panel, patch.columns,
             packedValues(patch), weights, [&](Point &at, const Expr &sum) {
               at.update(sums, [&](const Expr &before) {
                 return (rescale ? before * at.read(*rescale) : before) + sum;
               });
             });
  }

  void forEachProduct(const Patch &patch,
                      function_ref<void(Point &, const Expr &)> body) override {
    task.generic(
        {{sweep.width, allLanes(patch), patch.columns}, Role::Row, tiles.panel},
        [&](Point &at) { body(at, at.read(packedValues(patch))); });
  }

private:
  LineValues bodyValues(kernel::AccumulateOp consumer, const AxisGroup &group,
                        const Expr &capacity) const {
    return {task,
            sweep,
            group,
            {consumer.getTerm(), consumer.getKeep(), consumer.getFactor()},
            [&](Value value) { return isPackedMatrix(sweep, value); },
            capacity};
  }
  Tile scoreScratch() const {
    return task.scratch(task.b.getF32Type(),
                        roundUp(tiles.columns, tiles.lanes) * tiles.panel);
  }
  Tile scoresIn(const Tile &memory, const Patch &patch) const {
    return memory.along(Role::Column, tiles.panel, patch.tile.begin)
        .along(Role::Row, 1, patch.panel.begin);
  }
  /// Idle lanes repeat the last row's line values, and must do so here too: a
  /// packed condition may be what makes a load or a division safe.
  void repeatLastRow(const Tile &memory, const Patch &patch) const {
    const Span &panel = patch.panel;
    Span idle(sweep.rows, panel.end(), tiles.panel - panel.count);
    Tile last = memory.advanced(panel.count - 1)
                    .along(Role::Column, tiles.panel, patch.tile.begin);
    task.b.ifThen(idle.count > 0, [&] {
      task.generic({{idle, patch.columns}, Role::Column, 1}, [&](Point &at) {
        at.write(scoresIn(memory, patch), at.read(last));
      });
    });
  }
  Span allLanes(const Patch &patch) const {
    return patch.panel.withCount(tiles.panel);
  }
  Tile packedValues(const Patch &patch) const {
    return values ? values->get(patch.tile, sweep.width) : Tile();
  }

  Task &task;
  const Sweep &sweep;
  const Tiles &tiles;
  Span block;
  Lookahead lookahead;
  LineValues rowValues, columnValues;
  std::deque<Producer> producers;
  std::optional<PackedColumns> values;
  Tile scoreMemory[2];
  bool scoresReplaceProducts = false;
};

} // namespace

std::unique_ptr<Layout> createRowLanes(Task &task, const Sweep &sweep,
                                       kernel::AccumulateOp consumer,
                                       const Span &block,
                                       const Expr &blockRows) {
  return std::make_unique<RowLanes>(task, sweep, consumer, block, blockRows);
}

} // namespace attn::cpu
