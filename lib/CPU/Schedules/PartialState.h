#ifndef ATTN_CPU_SCHEDULES_PARTIALSTATE_H
#define ATTN_CPU_SCHEDULES_PARTIALSTATE_H

#include "CPU/Schedules/Sweep.h"

namespace attn::cpu {

/// The results of a `kernel.accumulate` over some of the columns, for a panel
/// of rows. States merge, and the empty one is the identity.
class PartialState {
public:
  /// The f32 elements that each row takes.
  static Expr floatsPerRow(const Sweep &sweep, kernel::AccumulateOp consumer);

  /// `memory` holds the states of a block that starts at row `blockBegin`.
  PartialState(Task &task, const Sweep &sweep, kernel::AccumulateOp consumer,
               const Tile &memory, const Expr &blockBegin, const Strip &panel);

  void clear() const;
  void mergeFrom(const PartialState &other) const;
  /// Runs the sweep's stores on these results.
  void finish() const;

  /// Whether `test` holds for any row of the panel.
  Expr anyRow(llvm::function_ref<Expr(Point &)> test) const;
  Expr hasSumThatIsNotFinite() const;

  /// A tile with one element for each row.
  Tile perRowRegisters() const;
  Loops eachRow() const;
  Loops eachSum() const;

  Tile weighted, max, total;

private:
  Task &task;
  const Sweep &sweep;
  kernel::AccumulateOp consumer;
  const AxisGroup &width;
  Strip panel;
};

/// Runs the stores that take the results of `consumer`, for some of its rows or
/// columns. `results` has those without a width, and `getWeighted` gives the
/// others for a slice of it, contiguous along that.
void storeResults(
    Task &task, const Sweep &sweep, kernel::AccumulateOp consumer,
    const Strip &lines, Staged results,
    llvm::function_ref<Tile(const Strip &, const Expr &room)> getWeighted);

} // namespace attn::cpu

#endif // ATTN_CPU_SCHEDULES_PARTIALSTATE_H
