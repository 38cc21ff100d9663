#include "CPU/Schedules/PartialState.h"

#include "CPU/Products/Packing.h"
#include "Codegen/Softmax.h"

using namespace mlir;

namespace attn::cpu {

using kernel::Combiner;

/// Room for a last register block, and for transposing whole vectors.
static Expr paddedWidth(const Sweep &sweep, kernel::AccumulateOp consumer) {
  const Expr &width = sweep.widthOf(consumer).size;
  return roundUp(width.getConstant() ? width
                                     : width + sweep.tiles.widestGroup(),
                 sweep.tiles.lanes);
}

Expr PartialState::floatsPerRow(const Sweep &sweep,
                                kernel::AccumulateOp consumer) {
  return paddedWidth(sweep, consumer) +
         (sweep.tiles.rowLanes ? 2 : sweep.tiles.lanes);
}

PartialState::PartialState(Task &task, const Sweep &sweep,
                           kernel::AccumulateOp consumer, const Tile &memory,
                           const Expr &blockBegin, const Strip &panel)
    : task(task), sweep(sweep), consumer(consumer),
      width(sweep.widthOf(consumer)), panel(panel) {
  int64_t rows = sweep.tiles.panel;
  Expr padded = paddedWidth(sweep, consumer);
  Tile own = memory.advanced((panel.begin - blockBegin) *
                             floatsPerRow(sweep, consumer));
  weighted =
      sweep.tiles.rowLanes
          ? own.along(Role::Row, 1, panel.begin).along(Role::Width, rows)
          : own.along(Role::Row, padded, panel.begin).along(Role::Width, 1);
  max = own.advanced(padded * rows).along(Role::Row, 1, panel.begin);
  total = max.advanced(rows);
}

Tile PartialState::perRowRegisters() const {
  return task.registers(task.b.getF32Type(), sweep.tiles.panel)
      .along(Role::Row, 1, panel.begin);
}

Loops PartialState::eachRow() const {
  return {{panel.withCount(sweep.tiles.panel)}, Role::Row, sweep.tiles.panel};
}

Loops PartialState::eachSum() const {
  const Tiles &tiles = sweep.tiles;
  if (tiles.rowLanes)
    return {{width, panel.withCount(tiles.panel)}, Role::Row, tiles.panel};
  return {{panel, width}, Role::Width, tiles.lanesFor(width.size)};
}

void PartialState::clear() const {
  task.fill(eachRow(), max, -INFINITY);
  task.fill(eachRow(), total, 0);
  if (kernel::AccumulateOp(consumer).getValue())
    task.fill(eachSum(), weighted, 0);
}

void PartialState::mergeFrom(const PartialState &other) const {
  kernel::AccumulateOp op = consumer;
  bool rescales = op.getCombiner() == Combiner::Softmax;
  Tile ownScale = perRowRegisters(), otherScale = perRowRegisters();
  task.generic(eachRow(), [&](Point &at) {
    Expr theirs = at.read(other.max);
    at.update(max, [&](const Expr &own) {
      Expr larger = attn::max(own, theirs);
      at.write(ownScale, rescales ? softmaxWeight(task.b, own, larger) : 1);
      at.write(otherScale,
               rescales ? softmaxWeight(task.b, theirs, larger) : 1);
      return larger;
    });
  });
  auto add = [&](const Loops &loops, const Tile &own, const Tile &theirs) {
    task.generic(loops, [&](Point &at) {
      Expr added = at.read(theirs) * at.read(otherScale);
      at.update(own, [&](Expr sum) { return sum * at.read(ownScale) + added; });
    });
  };
  add(eachRow(), total, other.total);
  if (op.getValue())
    add(eachSum(), weighted, other.weighted);
}

Expr PartialState::anyRow(function_ref<Expr(Point &)> test) const {
  Tile found = task.registers(task.b.getI32Type(), 1);
  found.store(task.b, 0);
  task.generic(eachRow(), [&](Point &at) {
    Expr holds = test(at) & (at.position(Role::Row) < panel.end());
    at.update(found, [&](const Expr &before) {
      return before | select(holds, task.b.constant(1, before.getType()), 0);
    });
  });
  return found.load(task.b) > 0;
}

Expr PartialState::hasSumThatIsNotFinite() const {
  // Only an infinity or a NaN survives multiplication by zero, and gathering
  // the products' bits is quicker than adding them up.
  Emitter &b = task.b;
  Tile residue = task.registers(b.getI32Type(), 1);
  residue.store(b, 0);
  // A value that spoils one row's sum spoils them all.
  Loops loops{{panel.withCount(1), width}, Role::Width, 1};
  if (!sweep.tiles.rowLanes)
    loops.lanes = sweep.tiles.lanesFor(width.size);
  task.generic(loops, [&](Point &at) {
    Expr bits = b.make<arith::BitcastOp>(b.getI32Type(),
                                         (at.read(weighted) * 0.0).getValue());
    at.update(residue, [&](const Expr &seen) { return seen | bits; });
  });
  return (residue.load(b) & INT32_MAX) > 0;
}

void PartialState::finish() const {
  kernel::AccumulateOp op = consumer;
  Staged results{{op.getMax(), max}, {op.getTotal(), total}};
  storeResults(task, sweep, op, panel, results,
               [&](const Strip &slice, const Expr &room) {
                 if (!sweep.tiles.rowLanes)
                   return weighted;
                 Expr stride = paddedStride(room);
                 Tile byRow = task.scratch(task.b.getF32Type(),
                                           stride * sweep.tiles.panel)
                                  .along(Role::Row, stride, panel.begin)
                                  .along(Role::Width, 1, slice.begin);
                 transpose(task, sweep, slice, panel, weighted, byRow);
                 return byRow;
               });
}

void storeResults(Task &task, const Sweep &sweep, kernel::AccumulateOp consumer,
                  const Strip &lines, Staged results,
                  function_ref<Tile(const Strip &, const Expr &)> getWeighted) {
  const kernel::Axes &axes = sweep.axes;
  const Tiles &tiles = sweep.tiles;
  DenseSet<Operation *> narrow, wide;
  for (kernel::StoreOp store : axes.getBody().getOps<kernel::StoreOp>()) {
    if (llvm::any_of(axes.findAccumulates(store),
                     [&](auto other) { return other != consumer; }))
      continue;
    bool isWide = false;
    for (Value operand : store->getOperands())
      axes.walkBack(operand, [&](Value part) {
        isWide |=
            part == consumer.getWeighted() || axes.varies(part, Role::Width);
        return part.getDefiningOp() != consumer;
      });
    (isWide ? wide : narrow).insert(store);
  }
  auto perform = [&](const Loops &loops, const DenseSet<Operation *> &stores) {
    task.genericInRuns(loops, results, [&](Point &at) {
      at.performEffects([&](Operation *op) { return stores.contains(op); });
    });
  };

  if (!narrow.empty())
    perform({{lines}, lines.getRole(), std::min(tiles.lanes, tiles.panel)},
            narrow);
  if (wide.empty())
    return;
  const AxisGroup &width = sweep.widthOf(consumer);
  forEachSlice(task.b, width, paddedWidth(sweep, consumer),
               [&](const Strip &slice, const Expr &room) {
                 results[consumer.getWeighted()] = getWeighted(slice, room);
                 forEachRun(task.b, lines, [&](const Strip &run) {
                   perform(
                       {{run, slice}, Role::Width, tiles.lanesAlong(width, 4)},
                       wide);
                 });
               });
}

} // namespace attn::cpu
