#include "CPU/Schedules/Scanner.h"

#include "CPU/Panels/Diagonals.h"

using namespace mlir;

namespace attn::cpu {

/// Loops over the roles that `value` varies along, with lanes along its memory.
Loops VectorScanner::loopsOver(Value value, unsigned resultBits) const {
  const kernel::Axes &axes = task.axes;
  auto liesAlongRows = [&](kernel::LoadOp load) {
    return axes.isContiguousAlong(load, rows.group->axes.back());
  };
  SmallVector<Strip, 3> strips{rows, columns};
  llvm::erase_if(strips, [&](const Strip &strip) {
    return !axes.varies(value, strip.getRole());
  });
  // The widest number on the way decides how many lanes are worth having. A
  // whole vector of bytes would be more than a panel or a short tile holds.
  unsigned widest = std::max(resultBits, 16U);
  if (strips.size() == 2 &&
      llvm::any_of(loadsBehind(axes, value), liesAlongRows))
    std::swap(strips[0], strips[1]);
  Role vector = strips.back().getRole();
  axes.walkBack(value, [&](Value part) {
    Type type = part.getType();
    if (axes.varies(part, vector))
      widest = std::max(
          widest,
          type.isIndex() ? 32U : std::min(32U, type.getIntOrFloatBitWidth()));
    return !part.getDefiningOp<kernel::LoadOp>();
  });
  return {.strips = strips,
          .vector = vector,
          .lanes = vectorBytes * 8 / widest,
          .isIdempotent = true};
}

void VectorScanner::include(const Loops &loops, const Bounds &bounds,
                            Read read) {
  task.generic(loops, [&](Point &at) {
    Expr element = read(at);
    at.update(bounds.low, [&](const Expr &old) { return min(old, element); });
    at.update(bounds.high, [&](const Expr &old) { return max(old, element); });
  });
}

void VectorScanner::includePoint(const Bounds &bounds, Read read) {
  include({{columns.withCount(1)}, Role::Column, 1}, bounds, read);
}

void VectorScanner::includeTile(const Bounds &bounds, Value value, Read read) {
  Loops loops =
      loopsOver(value, bounds.low.getElementType().getIntOrFloatBitWidth());
  if (task.axes.isMatrix(value) && followsDiagonals(task.axes, value)) {
    forEachRun(task.b, rows, [&](const Strip &rowRun) {
      forEachRun(task.b, columns, [&](const Strip &columnRun) {
        include({{crossDiagonals(rowRun, columnRun)}, Role::Row, loops.lanes},
                bounds, [&](Evaluator &at) {
                  at.bind(*columns.group, columnRun.begin);
                  return read(at);
                });
      });
    });
    return;
  }
  // One element speaks for a run along which the value stays the same.
  Strip inner = loops.strips.back();
  bool variesInRun =
      task.axes.of(value) & task.axes.of(inner.group->axes.back());
  forEachRun(task.b, inner, [&](Strip run) {
    if (!variesInRun)
      run.count = 1;
    loops.strips.back() = run;
    include(loops, bounds, read);
  });
}

} // namespace attn::cpu
