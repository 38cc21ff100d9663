#include "CPU/Packing.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;

namespace attn::cpu {

void evaluateInto(Task &task, const Sweep &sweep, Value value,
                  const Strip &outer, const Strip &inner, const Tile &tile) {
  int64_t lanes = sweep.tiles.lanesAlong(*inner.group);
  task.genericInRuns({{outer, inner}, inner.getRole(), lanes}, Staged(),
                     [&](Point &at) { at.write(tile, at[value]); });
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

Tile PackedColumns::get(const Strip &tile, const Strip &otherStrip) const {
  return memory.along(Role::Column, alongColumns ? 1 : stride, tile.begin)
      .along(otherStrip.getRole(), alongColumns ? stride : 1, otherStrip.begin);
}

void PackedColumns::pack(const Strip &tile, const Strip &otherStrip) const {
  auto [outer, inner] = inMemoryOrder(tile, otherStrip);
  evaluateInto(task, sweep, value, outer, inner, get(tile, otherStrip));
}

//===----------------------------------------------------------------------===//
// The micro-kernel
//===----------------------------------------------------------------------===//

void multiply(Task &task, const Sweep &sweep, const Strip &m,
              const Strip &panel, const Strip &k, const Tile &a,
              const Tile &panelOperand,
              function_ref<void(Point &, const Expr &)> finish,
              const Lookahead *lookahead) {
  Emitter &b = task.b;
  int64_t lanes = sweep.tiles.panel;
  Strip rows = panel.withCount(lanes);
  auto emitGroups = [&](const Expr &begin, const Expr &end, int64_t size) {
    b.forRange(begin, end, size, [&](const Expr &first) {
      if (lookahead)
        lookahead->takeColumn();
      Strip group(*m.group, first, size);
      Loops loops{{group, rows}, rows.getRole(), lanes, m.getRole()};
      Tile sums = task.registers(b.getF32Type(), size * lanes)
                      .along(m.getRole(), lanes, first)
                      .along(rows.getRole(), 1, rows.begin);
      task.fill(loops, sums, 0);
      task.matmul(group, rows, k, a, panelOperand, sums, sweep.tiles.steps);
      task.generic(loops, [&](Point &at) { finish(at, at.read(sums)); });
    });
  };

  std::optional<int64_t> count = m.count.getConstant();
  if (!count) {
    emitGroups(m.begin, m.end(), sweep.tiles.group);
  } else if (*count > 0) {
    // Groups of nearly equal size, so that none is too small to hide latency.
    int64_t groups = llvm::divideCeilSigned(*count, sweep.tiles.group);
    int64_t size = *count / groups;
    Expr border = m.begin + *count % groups * (size + 1);
    if (*count % groups != 0)
      emitGroups(m.begin, border, size + 1);
    emitGroups(border, m.end(), size);
  }
}

//===----------------------------------------------------------------------===//
// Producer
//===----------------------------------------------------------------------===//

Producer::Producer(Task &task, const Sweep &sweep, const Sweep::Dot &dot,
                   const Strip &block, const Expr &blockRows, bool wholeBlock,
                   const Lookahead &lookahead)
    : task(task), sweep(sweep), dot(dot), lookahead(lookahead), block(block),
      wholeBlock(wholeBlock || sweep.isBlocked(dot)),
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
    packRows(depth);
    packedColumns.pack(tile, depth);
    if (!wholeBlock)
      return;
    auto multiplyPanel = [&](const Strip &panel) {
      multiply(
          task, sweep, tile, panel, depth, packedColumns.get(tile, depth),
          packedPanel(panel, depth),
          [&](Point &at, const Expr &sum) {
            at.update(getProducts(panel, tile), [&](const Expr &before) {
              return offset.is(0) ? sum : select(offset > 0, before + sum, sum);
            });
          },
          &lookahead);
    };
    forEachPart(b, block, sweep.tiles.panel, [&](const Strip &panel, Expr) {
      b.ifThen(isNeeded ? isNeeded(panel) : true,
               [&] { multiplyPanel(panel); });
    });
  });
}

void Producer::produce(const Strip &panel, const Strip &tile,
                       const Strip &columns) {
  if (wholeBlock)
    return;
  Strip depth(dot.depth);
  multiply(
      task, sweep, columns, panel, depth, packedColumns.get(tile, depth),
      packedPanel(panel, depth),
      [&](Point &at, const Expr &sum) {
        at.write(getProducts(panel, tile), sum);
      },
      &lookahead);
}

} // namespace attn::cpu
