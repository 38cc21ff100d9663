#ifndef ATTN_CPU_SCHEDULES_COLUMNSUMS_H
#define ATTN_CPU_SCHEDULES_COLUMNSUMS_H

#include "CPU/Schedules/Sweep.h"

namespace attn::cpu {

/// The results of a transposed `kernel.accumulate` over some of the rows, for
/// all the columns. Lanes run along the width.
class ColumnSums {
public:
  /// The f32 elements that it takes.
  static Expr floats(const Sweep &sweep, kernel::AccumulateOp consumer);
  /// A width that is whole register blocks.
  static Expr paddedWidth(const Sweep &sweep, kernel::AccumulateOp consumer);

  ColumnSums(Task &task, const Sweep &sweep, kernel::AccumulateOp consumer,
             const Tile &memory);

  void clear() const;
  void mergeFrom(const ColumnSums &other, const Strip &columns) const;
  /// Runs the consumer's stores on these results.
  void finish(const Strip &columns) const;

  Tile weighted, total;

private:
  Loops eachSum(const Strip &columns) const;

  Task &task;
  const Sweep &sweep;
  mutable kernel::AccumulateOp consumer;
};

} // namespace attn::cpu

#endif // ATTN_CPU_SCHEDULES_COLUMNSUMS_H
