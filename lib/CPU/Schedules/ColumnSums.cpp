#include "CPU/Schedules/ColumnSums.h"

#include "CPU/Schedules/PartialState.h"

using namespace mlir;

namespace attn::cpu {

Expr ColumnSums::paddedWidth(const Sweep &sweep,
                             kernel::AccumulateOp consumer) {
  return consumer.getValue()
             ? roundUp(sweep.widthOf(consumer).size, sweep.tiles.panel)
             : 0;
}

Expr ColumnSums::floats(const Sweep &sweep, kernel::AccumulateOp consumer) {
  // Rounding keeps tasks off each other's cache lines.
  return roundUp(sweep.columns.size * (paddedWidth(sweep, consumer) + 1), 32);
}

ColumnSums::ColumnSums(Task &task, const Sweep &sweep,
                       kernel::AccumulateOp consumer, const Tile &memory)
    : task(task), sweep(sweep), consumer(consumer) {
  Expr width = paddedWidth(sweep, consumer);
  weighted = memory.along(Role::Column, width).along(Role::Width, 1);
  total = memory.advanced(sweep.columns.size * width).along(Role::Column, 1);
}

Loops ColumnSums::eachSum(const Strip &columns) const {
  Strip width(sweep.widthOf(consumer), 0, paddedWidth(sweep, consumer));
  return {{columns, width}, Role::Width, sweep.tiles.panel};
}

void ColumnSums::clear() const {
  task.fill({{sweep.columns}, Role::Column, sweep.tiles.lanes}, total, 0);
  if (consumer.getValue())
    task.fill(eachSum(sweep.columns), weighted, 0);
}

void ColumnSums::mergeFrom(const ColumnSums &other,
                           const Strip &columns) const {
  auto add = [&](const Loops &loops, const Tile &own, const Tile &theirs) {
    task.generic(loops, [&](Point &at) {
      at.update(own, [&](const Expr &sum) { return sum + at.read(theirs); });
    });
  };
  add({{columns}, Role::Column, sweep.tiles.lanes}, total, other.total);
  if (consumer.getValue())
    add(eachSum(columns), weighted, other.weighted);
}

void ColumnSums::finish(const Strip &columns) const {
  storeResults(task, sweep, consumer, columns, {{consumer.getTotal(), total}},
               [&](const Strip &, const Expr &) { return weighted; });
}

} // namespace attn::cpu
