#include "CPU/Packing.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;

namespace attn::cpu {

void evaluateInto(Task &task, const Sweep &sweep, Value value,
                  const Strip &outer, const Strip &inner, const Tile &tile) {
  // Only features are sure to come in whole runs.
  int64_t lanes = sweep.tiles.lanesAlong(
      *inner.group, inner.getRole() > Role::Column ? 4 : 2);
  forEachRun(task.b, outer, [&](const Strip &run) {
    task.genericInRuns({{run, inner}, inner.getRole(), lanes}, Staged(),
                       [&](Point &at) { at.write(tile, at[value]); });
  });
}

void transpose(Task &task, const Sweep &sweep, const Strip &first,
               const Strip &second, const Tile &from, const Tile &to) {
  Emitter &b = task.b;
  int64_t lanes = sweep.tiles.lanes;
  auto whole = [&](const Strip &strip) {
    return strip.withCount(strip.getRole() == Role::Row
                               ? sweep.tiles.panel
                               : roundUp(strip.count, lanes));
  };
  Value source = from.view(b, {whole(first), whole(second)});
  Value target = to.view(b, {whole(second), whole(first)});
  linalg::TransposeOp::create(b, source, target, ArrayRef<int64_t>{1, 0})
      ->setDiscardableAttr(lanesName, b.getI64IntegerAttr(lanes));
}

void packPanel(Task &task, const Sweep &sweep, Value value, const Strip &panel,
               const Strip &other, const Expr &capacity, const Tile &into) {
  if (sweep.liesAlong(value, sweep.rows, *other.group)) {
    evaluateInto(task, sweep, value, other, panel, into);
    return;
  }
  Expr stride = paddedStride(capacity);
  Tile byRow = task.scratch(task.b.getF32Type(), stride * sweep.tiles.panel)
                   .along(Role::Row, stride, panel.begin)
                   .along(other.getRole(), 1, other.begin);
  evaluateInto(task, sweep, value, panel, other, byRow);
  transpose(task, sweep, panel, other, byRow, into);
}

//===----------------------------------------------------------------------===//
// PackedColumns
//===----------------------------------------------------------------------===//

PackedColumns::PackedColumns(Task &task, const Sweep &sweep, Value value,
                             const AxisGroup &other, const Expr &capacity)
    : task(task), sweep(sweep), value(value),
      alongColumns(sweep.liesAlong(value, sweep.columns, other)) {
  // A last group that is not full reads past the end of either dimension.
  Expr columns = sweep.tiles.columns;
  stride = paddedStride(alongColumns ? columns : capacity);
  Expr lines = (alongColumns ? capacity : columns) + sweep.tiles.group;
  memory = task.scratch(task.b.getF32Type(), stride * lines);
}

Tile PackedColumns::get(const Strip &tile, const Strip &other) const {
  return memory.along(Role::Column, alongColumns ? 1 : stride, tile.begin)
      .along(other.getRole(), alongColumns ? stride : 1, other.begin);
}

void PackedColumns::pack(const Strip &tile, const Strip &other) const {
  Tile into = get(tile, other);
  evaluateInto(task, sweep, value, alongColumns ? other : tile,
               alongColumns ? tile : other, into);
}

//===----------------------------------------------------------------------===//
// PackedValues
//===----------------------------------------------------------------------===//

/// Cuts `whole` into groups of a constant size, up to `largest`.
static void forEachGroup(Emitter &b, const Strip &whole, int64_t largest,
                         function_ref<void(const Strip &)> body) {
  auto emit = [&](const Expr &begin, const Expr &end, int64_t size) {
    b.forRange(begin, end, size, [&](const Expr &first) {
      body(Strip(*whole.group, first, size));
    });
  };
  std::optional<int64_t> count = whole.count.getConstant();
  if (!count) {
    emit(whole.begin, whole.end(), largest);
  } else if (*count > 0) {
    // Groups of nearly equal size, so that none is too small to hide latency.
    int64_t groups = llvm::divideCeilSigned(*count, largest);
    int64_t size = *count / groups;
    Expr border = whole.begin + *count % groups * (size + 1);
    if (*count % groups != 0)
      emit(whole.begin, border, size + 1);
    emit(border, whole.end(), size);
  }
}

PackedValues::PackedValues(Task &task, const Sweep &sweep, Value value,
                           const AxisGroup &width)
    : task(task), sweep(sweep), value(value), width(width),
      lanes(static_cast<int64_t>(llvm::PowerOf2Ceil(sweep.tiles.group))) {
  if (width.axes.size() != 1 || width.size.getConstant() < lanes ||
      sweep.liesAlong(value, sweep.columns, width))
    plain.emplace(task, sweep, value, width, width.size);
  else
    strips = task.scratch(task.b.getF32Type(),
                          ceilDiv(width.size, sweep.tiles.group) *
                              paddedStride(sweep.tiles.columns * lanes));
}

Strip PackedValues::widen(const Strip &group) const {
  return {width, min(group.begin, width.size - lanes), lanes};
}

Tile PackedValues::get(const Strip &tile, const Strip &group) const {
  if (plain)
    return plain->get(tile, width);
  // The larger groups come first.
  Expr groups = ceilDiv(width.size, sweep.tiles.group);
  Expr number = (group.count * groups > width.size).is(true)
                    ? group.begin / group.count
                    : groups - (width.size - group.begin) / group.count;
  return strips.advanced(number * paddedStride(sweep.tiles.columns * lanes))
      .along(Role::Column, lanes, tile.begin)
      .along(Role::Width, 1, widen(group).begin);
}

void PackedValues::pack(const Strip &tile) const {
  if (plain)
    return plain->pack(tile, width);
  // These stay in the first-level cache between strips, whatever their stride.
  constexpr int64_t columnsAtOnce = 8;
  auto packColumns = [&](const Strip &columns) {
    forEachGroup(task.b, width, sweep.tiles.group, [&](const Strip &group) {
      Tile strip = get(tile, group);
      task.generic({{columns, widen(group)}, Role::Width, lanes},
                   [&](Point &at) { at.write(strip, at[value]); });
    });
  };
  forEachPart(task.b, tile, columnsAtOnce, [&](const Strip &columns, Expr) {
    forEachRun(task.b, columns, packColumns);
  });
}

//===----------------------------------------------------------------------===//
// The micro-kernel
//===----------------------------------------------------------------------===//

void multiply(Task &task, const Sweep &sweep, const Strip &m,
              const Strip &panel, const Strip &k,
              function_ref<Tile(const Strip &)> a, const Tile &panelOperand,
              function_ref<void(Point &, const Expr &)> finish,
              function_ref<void()> prefetch) {
  Emitter &b = task.b;
  const Tiles &tiles = sweep.tiles;
  // Branch predictors foresee the end of a loop of up to this many trips.
  constexpr int64_t predictable = 32;
  int64_t usual = k.count.getConstant().value_or(
      k.getRole() == Role::Column ? tiles.columns : 0);
  int64_t steps =
      std::clamp<int64_t>(llvm::divideCeilSigned(usual, predictable),
                          std::min<int64_t>(2, tiles.steps), tiles.steps);
  auto multiplyBlock = [&](const Strip &group, const Strip &rows) {
    int64_t lanes = rows.count.getConstant().value_or(0);
    if (prefetch)
      prefetch();
    Tile sums = task.registers(b.getF32Type(),
                               group.count.getConstant().value_or(0) * lanes)
                    .along(m.getRole(), lanes, group.begin)
                    .along(rows.getRole(), 1, rows.begin);
    Tile broadcast = a(group);
    // Starting from a product, not from zeros, lets the last block's stores
    // drain behind this one's arithmetic.
    task.generic(
        {{group, rows, k.withCount(1)}, rows.getRole(), lanes, {m.getRole()}},
        [&](Point &at) {
          at.write(sums, at.read(broadcast) * at.read(panelOperand));
        });
    task.matmul(group, rows, Strip(*k.group, k.begin + 1, k.count - 1),
                broadcast, panelOperand, sums, steps);
    task.generic({{group, rows}, rows.getRole(), lanes, {m.getRole()}},
                 [&](Point &at) { finish(at, at.read(sums)); });
  };
  sweep.withWholePanel(panel, [&](const Strip &rows) {
    forEachGroup(b, m, tiles.group,
                 [&](const Strip &group) { multiplyBlock(group, rows); });
  });
}

//===----------------------------------------------------------------------===//
// Producer
//===----------------------------------------------------------------------===//

Producer::Producer(Task &task, const Sweep &sweep, const Sweep::Dot &dot,
                   const Strip &block, const Expr &blockRows, bool wholeBlock,
                   std::function<void()> prefetch)
    : task(task), sweep(sweep), dot(dot), prefetch(std::move(prefetch)),
      block(block), wholeBlock(wholeBlock || sweep.isBlocked(dot)),
      capacity(sweep.isBlocked(dot)
                   ? sweep.tiles.depthBlock
                   : roundUp(max(dot.depth.size, 1), sweep.tiles.lanes)),
      productStride(this->wholeBlock ? paddedStride(blockRows)
                                     : sweep.tiles.panel),
      packedColumns(task, sweep, dot.column, dot.depth, capacity),
      rowsArePacked(task.b, false, task.b.getI1Type()) {
  const Tiles &tiles = sweep.tiles;
  Type f32 = task.b.getF32Type();
  rowMemory = task.scratch(f32, capacity * blockRows);
  productMemory =
      task.scratch(f32, productStride * (tiles.columns + tiles.group));
}

Tile Producer::packedPanel(const Strip &panel, const Strip &depth) const {
  return rowMemory.advanced((panel.begin - block.begin) * capacity)
      .along(Role::Depth, sweep.tiles.panel, depth.begin)
      .along(Role::Row, 1, panel.begin);
}

Tile Producer::getProducts(const Strip &someRows, const Strip &tile) const {
  return productMemory.along(Role::Column, productStride, tile.begin)
      .along(Role::Row, 1, wholeBlock ? block.begin : someRows.begin);
}

void Producer::packRows(const Strip &depth) {
  Emitter &b = task.b;
  b.ifThen(!rowsArePacked.get(), [&] {
    forEachPart(b, block, sweep.tiles.panel, [&](const Strip &panel, Expr) {
      packPanel(task, sweep, dot.row, panel, depth, capacity,
                packedPanel(panel, depth));
    });
    rowsArePacked.set(dot.depth.size <= capacity);
  });
}

void Producer::prepare(const Strip &tile,
                       function_ref<Expr(const Strip &)> isNeeded) {
  Emitter &b = task.b;
  // An empty depth still takes one round, which gives zeros.
  b.forRange(0, max(dot.depth.size, 1), capacity, [&](const Expr &offset) {
    Strip depth = Strip(dot.depth).part(offset, capacity);
    packedColumns.pack(tile, depth);
    if (!wholeBlock)
      return;
    packRows(depth);
    Expr hasDepth = depth.count > 0;
    auto multiplyPanel = [&](const Strip &panel) {
      multiply(
          task, sweep, tile, panel, depth.withCount(max(depth.count, 1)),
          [&](const Strip &) { return packedColumns.get(tile, depth); },
          packedPanel(panel, depth),
          [&](Point &at, Expr sum) {
            sum = select(hasDepth, sum, 0.0);
            at.update(getProducts(panel, tile), [&](const Expr &before) {
              return offset.is(0) ? sum : select(offset > 0, before + sum, sum);
            });
          },
          prefetch);
    };
    forEachPart(b, block, sweep.tiles.panel, [&](const Strip &panel, Expr) {
      b.ifThen(isNeeded ? isNeeded(panel) : true,
               [&] { multiplyPanel(panel); });
    });
  });
}

void Producer::startPanel(const Strip &panel) {
  if (!wholeBlock)
    packPanel(task, sweep, dot.row, panel, dot.depth, capacity,
              packedPanel(panel, dot.depth));
}

void Producer::produce(const Strip &panel, const Strip &tile,
                       const Strip &columns) {
  if (wholeBlock)
    return;
  Strip depth(dot.depth);
  multiply(
      task, sweep, columns, panel, depth.withCount(max(depth.count, 1)),
      [&](const Strip &) { return packedColumns.get(tile, depth); },
      packedPanel(panel, depth),
      [&](Point &at, const Expr &sum) {
        at.write(getProducts(panel, tile), select(depth.count > 0, sum, 0.0));
      },
      prefetch);
}

} // namespace attn::cpu
