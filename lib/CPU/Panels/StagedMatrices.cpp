#include "CPU/Panels/Hoisting.h"

#include "CPU/Emit/Diagonals.h"
#include "CPU/Products/Packing.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace attn::cpu {

/// Whether a score's share of `value` takes more than a few instructions.
static bool isCostly(const Sweep &sweep, Value value) {
  return sweep.axes.anyBehind(value, [&](Value part) {
    Operation *op = part.getDefiningOp();
    return sweep.axes.isMatrix(part) &&
           (isa<kernel::LoadOp, arith::DivFOp, arith::DivUIOp, arith::RemUIOp,
                arith::FloorDivSIOp>(op) ||
            (isa<math::MathDialect>(op->getDialect()) &&
             !isa<math::AbsFOp, math::AbsIOp>(op)));
  });
}

/// Whether the matrices that `value` loads all lie along `group`.
static bool allLieAlong(const Sweep &sweep, Value value,
                        const AxisGroup &group) {
  const kernel::AxisInfo &axes = sweep.axes;
  Value axis = group.axes.back();
  auto loads = llvm::filter_to_vector(
      loadsBehind(axes, value), [&](kernel::LoadOp load) {
        return axes.isMatrix(load) && (axes.of(load) & axes.of(axis));
      });
  return !loads.empty() && llvm::all_of(loads, [&](kernel::LoadOp load) {
    return followsMemory(axes, load, axis);
  });
}

bool isWorthStaging(const Sweep &sweep, Value value) {
  // A full tile needs neither the predicate of such a choice nor its other arm.
  return sweep.axes.isMatrix(value) &&
         sweep.program.getIfFull(value) == value &&
         (value.getType() == kernel::getRealType(sweep.axes.getKernel()) ||
          value.getType().isInteger(1)) &&
         !sweep.axes.uses<tile::ContractOp>(value) &&
         (allLieAlong(sweep, value, sweep.columns) ||
          allLieAlong(sweep, value, sweep.rows) ||
          (followsDiagonals(sweep.axes, value) && isCostly(sweep, value)));
}

void stageMatrix(Task &task, const Sweep &sweep, Value value,
                 const Patch &patch, const Tile &into) {
  if (followsDiagonals(sweep.axes, value)) {
    Diagonals::forEachIn(task, sweep, patch, [&](const Diagonals &diagonals) {
      diagonals.forEach([&](Point &at, const Tile &numbers) {
        at.write(numbers, at[value]);
      });
      diagonals.spreadInto(into);
    });
    return;
  }
  // Starting on a whole vector keeps scalar remainders to the last tile.
  int64_t step =
      sweep.liesAlong(value, sweep.rows, sweep.columns) ? 1 : sweep.tiles.lanes;
  const Strip &tile = patch.tile;
  Expr skipped = (patch.columns.begin - tile.begin) / step * step;
  Expr end = roundUp(patch.columns.end() - tile.begin, step);
  packPanel(task, sweep, value, patch.panel, tile.part(skipped, end - skipped),
            sweep.tiles.columns, into);
}

} // namespace attn::cpu
