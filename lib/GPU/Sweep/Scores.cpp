#include "GPU/Sweep/Scores.h"

using namespace mlir;

namespace attn::gpu {

ScoreTile::ScoreTile(const GridSweep &sweep, const BlockTask &task)
    : layout(sweep.getLayout(sweep.tiles.columns)),
      rowLayout(layout.collapse(1)), sweep(sweep), task(task) {
  Emitter &b = sweep.b;
  for (const Form::DotProduct &dot : sweep.form.dots)
    stage(dot.op,
          products.emplace_back(allocateTile(b, layout, b.getF32Type())));
  SmallVector<Value> values = sweep.form.findLineValues(Role::Row);
  if (values.empty())
    return;
  for (Value value : values)
    stage(value, allocateTile(b, rowLayout, getStagedType(value)));
  TileElement::forEach(
      task.at, {rowLayout, {task.rows, {}}}, [&](TileElement &row) {
        for (Value value : values)
          row.write(staged[value],
                    b.indexCast(row[value], getStagedType(value)));
      });
}

void ScoreTile::forEach(const ColumnTile &tile, bool isWhole,
                        function_ref<void(TileElement &)> body) const {
  Thread at(&task.at);
  TileAxis columns = sweep.enter(at, tile);
  columns.isWhole |= isWhole;
  TileElement::forEach(at, {layout, {task.rows, columns}}, staged, body);
}

} // namespace attn::gpu
