#include "CPU/PanelScores.h"

using namespace mlir;

namespace attn::cpu {

/// Whether `value` is a lone matrix load, at most converted, that is better
/// packed than gathered lane by lane.
static bool isPackedMatrix(const Sweep &sweep, Value value) {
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

PanelScores::PanelScores(Task &task, const Sweep &sweep, ValueRange roots,
                         Value values, const Strip &block,
                         const Expr &blockRows)
    : task(task), sweep(sweep), tiles(sweep.tiles), block(block),
      lookahead(task, sweep, values),
      rowValues(findLineValues(roots, sweep.rows, blockRows)),
      columnValues(findLineValues(roots, sweep.columns, tiles.columns)) {
  for (const Sweep::Dot &dot : sweep.dots)
    producers.emplace_back(task, sweep, dot, block, blockRows,
                           /*wholeBlock=*/false, lookahead);
  forEachPart(task.b, block, tiles.panel, [&](const Strip &panel, Expr) {
    rowValues.compute(panel, block.begin);
    rowValues.pad(panel, tiles.panel, block.begin);
  });
}

LineValues PanelScores::findLineValues(ValueRange roots, const AxisGroup &group,
                                       const Expr &capacity) const {
  return {task,
          sweep,
          group,
          roots,
          [&](Value value) { return isPackedMatrix(sweep, value); },
          capacity};
}

void PanelScores::prepareTile(const Strip &tile) {
  lookahead.fillAfter(tile);
  for (Producer &producer : producers)
    producer.prepare(tile);
  columnValues.compute(tile, tile.begin);
}

Staged PanelScores::produce(const Patch &patch) {
  Staged staged;
  for (auto [dot, producer] : llvm::zip(sweep.dots, producers)) {
    producer.produce(patch.panel, patch.tile, patch.columns);
    staged[dot.product] = producer.getProducts(patch.panel, patch.tile);
  }
  rowValues.addTo(staged, block.begin);
  columnValues.addTo(staged, patch.tile.begin);
  return staged;
}

void PanelScores::stage(const Patch &patch, Value root, ValueRange assumed,
                        Staged &staged) {
  sweep.axes.walkBack(root, [&](Value part) {
    if (staged.contains(part) || llvm::is_contained(assumed, part))
      return false;
    if (!isPackedMatrix(sweep, part))
      return true;
    // Starting on a whole vector keeps scalar remainders to the last tile.
    Expr skipped =
        (patch.columns.begin - patch.tile.begin) / tiles.lanes * tiles.lanes;
    Strip columns = patch.tile.part(
        skipped,
        roundUp(patch.columns.end() - patch.tile.begin, tiles.lanes) - skipped);
    Tile memory = allocate(), packed = locate(memory, patch);
    packPanel(task, sweep, part, patch.panel, columns, tiles.columns, packed);
    repeatLastRow(memory, patch);
    staged[part] = packed;
    return false;
  });
}

/// Idle lanes repeat the last row's line values, and must do so here too: a
/// packed condition may be what makes a load or a division safe.
void PanelScores::repeatLastRow(const Tile &memory, const Patch &patch) const {
  const Strip &panel = patch.panel;
  Strip idle(sweep.rows, panel.end(), tiles.panel - panel.count);
  Tile last = memory.advanced(panel.count - 1)
                  .along(Role::Column, tiles.panel, patch.tile.begin);
  task.b.ifThen(idle.count > 0, [&] {
    task.generic({{idle, patch.columns}, Role::Column, 1}, [&](Point &at) {
      at.write(locate(memory, patch), at.read(last));
    });
  });
}

void PanelScores::forEachScore(const Patch &patch, const Staged &staged,
                               bool isShort, function_ref<void(Point &)> body) {
  task.generic({{patch.columns, allLanes(patch)},
                Role::Row,
                tiles.panel,
                std::nullopt,
                isShort ? 4 : 1},
               staged, body);
}

Tile PanelScores::allocate() const {
  return task.scratch(task.b.getF32Type(),
                      roundUp(tiles.columns, tiles.lanes) * tiles.panel);
}

Tile PanelScores::locate(const Tile &memory, const Patch &patch) const {
  return memory.along(Role::Column, tiles.panel, patch.tile.begin)
      .along(Role::Row, 1, patch.panel.begin);
}

bool PanelScores::mayOverwrite(size_t dot) const {
  return dot < sweep.dots.size() && !sweep.isBlocked(sweep.dots[dot]);
}

} // namespace attn::cpu
