#include "GPU/Sweep/Stages.h"

using namespace mlir;

namespace attn::gpu {

static constexpr int64_t wordBytes = 4;

static SmallVector<Value> findColumnValues(const Form &form) {
  constexpr size_t most = 8;
  SmallVector<Value> values = form.findLineValues(Role::Column);
  llvm::erase_if(values, [&](Value value) {
    return !form.body.uses<kernel::LoadOp>(value) ||
           !(value.getType().isF32() ||
             (value.getType().isIntOrIndex() && form.body.isNarrow(value)));
  });
  values.truncate(std::min(values.size(), most));
  return values;
}

ColumnValues::ColumnValues(Launch &launch, const GridSweep &sweep)
    : sweep(sweep), values(findColumnValues(sweep.form)),
      start(launch.reserve(sweep.tiles.stages * std::ssize(values) *
                               sweep.tiles.columns * wordBytes,
                           16)) {}

SmallVector<Value> ColumnValues::getTiles(const Expr &slot) const {
  Emitter &b = sweep.b;
  int64_t count = sweep.tiles.columns;
  SmallVector<Value> tiles;
  for (Value value : values) {
    Type word = value.getType().isF32() ? value.getType() : b.getI32Type();
    Expr number = slot * std::ssize(values) + std::ssize(tiles);
    tiles.push_back(simt::SharedOp::create(
        b,
        MemRefType::get({1, count}, word, AffineMap(),
                        simt::SharedAttr::get(b.getContext(), 0)),
        (start + number * (count * wordBytes)).getValue()));
  }
  return tiles;
}

void ColumnValues::fill(const BlockTask &task, const ColumnTile &tile,
                        const Expr &slot) const {
  Emitter &b = sweep.b;
  SmallVector<Value> tiles = getTiles(slot);
  Thread at(&task.at);
  Domain domain{RegistersAttr::getRuns(b.getContext(), {1, sweep.tiles.columns},
                                       warpgroupSize, 1, 1),
                {TileAxis(), sweep.enter(at, tile)}};
  TileElement::forEach(at, domain, [&](TileElement &column) {
    for (auto [value, own] : llvm::zip(values, tiles))
      column.write(own, b.indexCast(column[value], getElementTypeOrSelf(own)));
  });
}

void ColumnValues::stageIn(ScoreTile &scores, const Expr &slot) const {
  for (auto [value, tile] : llvm::zip(values, getTiles(slot)))
    scores.stage(value, tile);
}

int64_t getSharedBytes(const Form &form, const GPUTiles &tiles) {
  int64_t bytes = 0;
  if (tiles.producer)
    bytes = tiles.stages * std::ssize(findColumnValues(form)) * tiles.columns *
            wordBytes;
  for (const Form::DotProduct &dot : form.dots) {
    int64_t depth = form.getTileDepth(dot, tiles);
    bytes += tiles.rowStages * Stage::getBytes(dot.row, tiles.rows, depth) +
             tiles.stages * Stage::getBytes(dot.column, tiles.columns, depth);
  }
  for (const Form::Consumer &consumer : form.consumers)
    if (!form.findSharedKeys(consumer, tiles))
      bytes +=
          tiles.stages * Stage::getBytes(consumer.values, tiles.columns,
                                         form.getTileWidth(consumer, tiles));
  return bytes;
}

Stages::Stages(Launch &launch, const GridSweep &sweep) : sweep(sweep) {
  const Form &form = sweep.form;
  const GPUTiles &tiles = sweep.tiles;
  for (const Form::DotProduct &dot : form.dots) {
    int64_t depth = form.getTileDepth(dot, tiles);
    rows.emplace_back(launch, dot.row, tiles.rows, depth, tiles.rowStages);
    columns.emplace_back(launch, dot.column, tiles.columns, depth,
                         tiles.stages);
  }
  for (const Form::Consumer &consumer : form.consumers)
    if (const Form::DotProduct *dot = form.findSharedKeys(consumer, tiles))
      sources.push_back(&columns[dot - form.dots.begin()]);
    else
      sources.push_back(&values.emplace_back(
          launch, consumer.values, tiles.columns,
          form.getTileWidth(consumer, tiles), tiles.stages));
}

/// A dot with less depth than another takes zeros in the last steps.
TileAxis Stages::getDepth(size_t dot, const Expr &step) const {
  int64_t count = sweep.form.getTileDepth(sweep.form.dots[dot], sweep.tiles);
  const AxisGroup &depth = sweep.depths[dot];
  return {&depth, step * count,
          equal(depth.size, sweep.depthSteps * count).is(true)};
}

void Stages::loadRows(const BlockTask &task, const Expr &step,
                      Load load) const {
  Thread at(&task.at);
  for (auto [dot, stage] : llvm::enumerate(rows))
    load(stage, at, task.rows, getDepth(dot, step));
}

void Stages::loadColumns(const BlockTask &task, const ColumnTile &tile,
                         const Expr &step, Load load) const {
  Thread at(&task.at);
  TileAxis lines = sweep.enter(at, tile);
  for (auto [dot, stage] : llvm::enumerate(columns))
    load(stage, at, lines, getDepth(dot, step));
}

void Stages::loadValues(const BlockTask &task, const ColumnTile &tile,
                        Load load) const {
  Thread at(&task.at);
  TileAxis lines = sweep.enter(at, tile);
  for (auto [number, consumer] : llvm::enumerate(sweep.form.consumers))
    if (!sweep.form.findSharedKeys(consumer, sweep.tiles))
      load(*sources[number], at, lines,
           sweep.getWidth(consumer, task.widthShare));
}

void Stages::startDot(size_t number, const Expr &rowSlot,
                      const Expr &columnSlot, Value sums, bool startsAtZero,
                      std::optional<int64_t> first) const {
  Matrix left = rows[number].asMatrix(rowSlot, /*sumsLines=*/false);
  multiply(sweep, left,
           columns[number].asMatrix(columnSlot, /*sumsLines=*/false),
           sweep.form.dots[number].getPiecePairs(), sums, startsAtZero, first);
}

void Stages::startDots(const Expr &rowSlot, const Expr &columnSlot,
                       ArrayRef<Value> sums, bool startsAtZero) const {
  for (auto [number, dot, sum] : llvm::enumerate(sweep.form.dots, sums)) {
    if (!sum)
      continue;
    if (!dot.op.getOrdered() || dot.getPiecePairs().size() == 1) {
      startDot(number, rowSlot, columnSlot, sum, startsAtZero);
      continue;
    }
    for (int64_t first = 0; first < sweep.form.getTileDepth(dot, sweep.tiles);
         first += instructionDepth)
      startDot(number, rowSlot, columnSlot, sum, startsAtZero && first == 0,
               first);
  }
  closeProducts(sweep);
}

Matrix Stages::getValues(size_t consumer, const Expr &slot) const {
  return sources[consumer]->asMatrix(slot, /*sumsLines=*/true);
}

} // namespace attn::gpu
