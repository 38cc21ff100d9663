#include "CPU/Panels/Hoisting.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace attn::cpu {

LineValues::LineValues(Task &task, const AxisGroup &group, ValueRange found,
                       const Expr &capacity)
    : task(task), group(group) {
  // Code that steps through the columns has their index at hand, and sums and
  // products of it are cheaper to repeat than to fetch.
  if (group.role == Role::Column && group.axes.size() == 1 &&
      !task.axes.uses<kernel::LoadOp, arith::DivUIOp, arith::RemUIOp,
                      arith::FloorDivSIOp>(found))
    return;
  for (Value value : found) {
    Type type = value.getType();
    values.emplace_back(
        value,
        task.scratch(type.isInteger(1) ? task.b.getI32Type() : type, capacity));
  }
}

void LineValues::compute(const Strip &strip, const Expr &origin) const {
  if (values.empty())
    return;
  task.genericInRuns({{strip}, group.role, 4}, [&](Point &at) {
    for (const auto &[value, memory] : values)
      at.write(memory.along(group.role, 1, origin), at[value]);
  });
}

void LineValues::pad(const Strip &strip, int64_t count,
                     const Expr &origin) const {
  if (values.empty())
    return;
  Strip idle(group, strip.end(), count - strip.count);
  Expr last = strip.end() - 1 - origin;
  for (const auto &[value, memory] : values)
    task.fill({{idle}, group.role, 1}, memory.along(group.role, 1, origin),
              memory.advanced(last).load(task.b));
}

void LineValues::addTo(Staged &staged, const Expr &origin) const {
  for (const auto &[value, memory] : values)
    staged[value] = memory.along(group.role, 1, origin);
}

} // namespace attn::cpu
