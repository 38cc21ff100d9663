#include "CPU/Emit/Diagonals.h"

using namespace mlir;

namespace attn::cpu {

bool followsDiagonals(const kernel::AxisInfo &axes, Value value) {
  SmallVector<Value> rows = axes.withRole(Role::Row),
                     columns = axes.withRole(Role::Column);
  if (rows.empty() || columns.empty())
    return false;
  bool follows = true;
  axes.walkBack(value, [&](Value part) {
    std::optional<int64_t> down = axes.stepAlong(part, rows.back()),
                           across = axes.stepAlong(part, columns.back());
    if (down && across)
      follows &= static_cast<uint64_t>(*down) + *across == 0;
    return follows && !(down && across);
  });
  return follows;
}

Strip crossDiagonals(const Strip &rows, const Strip &columns) {
  Expr above = columns.count - 1;
  Strip longer(*rows.group, 0, above + rows.count);
  longer.runStart = rows.group->split(rows.begin);
  longer.runStart.back() = longer.runStart.back() - above;
  return longer;
}

Diagonals::Diagonals(Task &task, const Sweep &sweep, const Strip &rows,
                     const Strip &columns)
    : task(task), sweep(sweep), rows(rows), columns(columns),
      memory(task.scratch(task.b.getRealType(),
                          sweep.tiles.columns + sweep.tiles.panel)) {}

void Diagonals::forEachIn(Task &task, const Sweep &sweep, const Patch &patch,
                          function_ref<void(const Diagonals &)> body) {
  forEachRun(task.b, patch.panel, [&](const Strip &rows) {
    forEachRun(task.b, patch.columns, [&](const Strip &columns) {
      body(Diagonals(task, sweep, rows, columns));
    });
  });
}

Tile Diagonals::byElement() const {
  return memory.advanced(columns.count - 1)
      .along(Role::Row, 1, rows.begin)
      .along(Role::Column, -1, columns.begin);
}

void Diagonals::forEach(function_ref<void(Point &, const Tile &)> body) const {
  task.generic({{crossDiagonals(rows, columns)}, Role::Row, sweep.tiles.lanes},
               [&](Point &at) {
                 at.bind(sweep.columns, columns.begin);
                 body(at, memory.along(Role::Row, 1));
               });
}

void Diagonals::spreadInto(const Tile &matrix) const {
  Tile numbers = byElement();
  task.generic({{rows, columns}, Role::Row, sweep.tiles.lanes, {}, /*steps=*/4},
               [&](Point &at) { at.write(matrix, at.read(numbers)); });
}

void Diagonals::sumFrom(const Tile &matrix) const {
  int64_t lanes = sweep.tiles.lanes;
  task.fill({{crossDiagonals(rows, columns)}, Role::Row, lanes},
            memory.along(Role::Row, 1), 0);
  // Neighbouring columns add to overlapping vectors, and a load that straddles
  // a recent store must wait for it. So they are taken a vector apart.
  task.b.forRange(0, min(columns.count, lanes), 1, [&](const Expr &phase) {
    Strip some(sweep.columns, 0, ceilDiv(columns.count - phase, lanes));
    Tile terms = matrix.every(Role::Column, columns.begin + phase, lanes),
         sums = byElement().every(Role::Column, columns.begin + phase, lanes);
    task.generic({{rows, some}, Role::Row, lanes}, [&](Point &at) {
      at.update(sums, [&](const Expr &sum) { return sum + at.read(terms); });
    });
  });
}

} // namespace attn::cpu
