#include "CPU/Packing.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;

namespace attn::cpu {

void evaluateInto(Task &task, const Sweep &sweep, Value value,
                  const Span &outer, const Span &inner, const Tile &tile) {
  int64_t lanes = sweep.tiles.lanesAlong(*inner.group);
  task.genericInRuns({{outer, inner}, inner.getRole(), lanes}, Staged(),
                     [&](Point &at) { at.write(tile, at[value]); });
}

void transpose(Task &task, const Sweep &sweep, const Span &first,
               const Span &second, const Tile &from, const Tile &to) {
  Emitter &b = task.b;
  int64_t lanes = sweep.tiles.lanes;
  auto whole = [&](const Span &span) {
    return span.withCount(span.getRole() == Role::Row
                              ? sweep.tiles.panel
                              : roundUp(span.count, lanes));
  };
  Value source = from.view(b, {whole(first), whole(second)});
  Value target = to.view(b, {whole(second), whole(first)});
  linalg::TransposeOp::create(b, source, target, ArrayRef<int64_t>{1, 0})
      ->setDiscardableAttr(lanesName, b.getI64IntegerAttr(lanes));
}

void packPanel(Task &task, const Sweep &sweep, Value value, const Span &panel,
               const Span &other, const Expr &capacity, const Tile &into) {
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

Tile PackedColumns::get(const Span &tile, const Span &otherSpan) const {
  return memory.along(Role::Column, alongColumns ? 1 : stride, tile.begin)
      .along(otherSpan.getRole(), alongColumns ? stride : 1, otherSpan.begin);
}

void PackedColumns::pack(const Span &tile, const Span &otherSpan) const {
  auto [outer, inner] = inMemoryOrder(tile, otherSpan);
  evaluateInto(task, sweep, value, outer, inner, get(tile, otherSpan));
}

//===----------------------------------------------------------------------===//
// The micro-kernel
//===----------------------------------------------------------------------===//

void multiply(Task &task, const Sweep &sweep, const Span &m, const Span &panel,
              const Span &k, const Tile &a, const Tile &panelOperand,
              function_ref<void(Point &, const Expr &)> finish,
              const Lookahead *lookahead) {
  Emitter &b = task.b;
  int64_t lanes = sweep.tiles.panel;
  Span rows = panel.withCount(lanes);
  auto emitGroups = [&](const Expr &begin, const Expr &end, int64_t size) {
    b.forRange(begin, end, size, [&](const Expr &first) {
      if (lookahead)
        lookahead->takeColumn();
      Span group(*m.group, first, size);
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
                   const Span &block, const Expr &blockRows, bool wholeBlock,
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

Tile Producer::packedPanel(const Span &panel, const Span &depth) const {
  return rowMemory.advanced((panel.begin - block.begin) * capacity)
      .along(Role::Depth, sweep.tiles.panel, depth.begin)
      .along(Role::Row, 1, panel.begin);
}

Tile Producer::getProducts(const Span &someRows, const Span &tile) const {
  return productMemory.along(Role::Column, productStride, tile.begin)
      .along(Role::Row, 1, wholeBlock ? block.begin : someRows.begin);
}

void Producer::packRows(const Span &depth) {
  Emitter &b = task.b;
  b.ifThen(!rowsArePacked.get(), [&] {
    forEachPart(b, block, sweep.tiles.panel, [&](const Span &panel, Expr) {
      packPanel(task, sweep, dot.row, panel, depth, capacity,
                packedPanel(panel, depth));
    });
    rowsArePacked.set(dot.depth.size <= capacity);
  });
}

void Producer::prepare(const Span &tile,
                       function_ref<Expr(const Span &)> isNeeded) {
  Emitter &b = task.b;
  // An empty depth still takes one round, which gives zeros.
  b.forRange(0, max(dot.depth.size, 1), capacity, [&](const Expr &offset) {
    Span depth = Span(dot.depth).part(offset, capacity);
    packRows(depth);
    packedColumns.pack(tile, depth);
    if (!wholeBlock)
      return;
    auto multiplyPanel = [&](const Span &panel) {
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
    forEachPart(b, block, sweep.tiles.panel, [&](const Span &panel, Expr) {
      b.ifThen(isNeeded ? isNeeded(panel) : true,
               [&] { multiplyPanel(panel); });
    });
  });
}

void Producer::produce(const Span &panel, const Span &tile,
                       const Span &columns) {
  if (wholeBlock)
    return;
  Span depth(dot.depth);
  multiply(
      task, sweep, columns, panel, depth, packedColumns.get(tile, depth),
      packedPanel(panel, depth),
      [&](Point &at, const Expr &sum) {
        at.write(getProducts(panel, tile), sum);
      },
      &lookahead);
}

} // namespace attn::cpu
