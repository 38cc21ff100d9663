// Parts of a walk's update that are worked out ahead of the scores.

#ifndef ATTN_CPU_PANELS_HOISTING_H
#define ATTN_CPU_PANELS_HOISTING_H

#include "CPU/Emit/Sweep.h"

namespace attn::cpu {

/// Values that vary along just the rows, or just the columns, computed once
/// into scratch instead of once for each element.
class LineValues {
public:
  LineValues(Task &task, const AxisGroup &group, mlir::ValueRange found,
             const Expr &capacity);

  /// `origin` is the position that the start of the scratch stands for.
  void compute(const Strip &strip, const Expr &origin) const;
  /// Repeats the last value of `strip` until there are `count`, so that idle
  /// lanes hold indices that are safe to load from.
  void pad(const Strip &strip, int64_t count, const Expr &origin) const;
  void addTo(Staged &staged, const Expr &origin) const;

private:
  Task &task;
  const AxisGroup &group;
  llvm::SmallVector<std::pair<mlir::Value, Tile>> values;
};

/// Whether a matrix with no products in it is quicker to work out ahead of the
/// scores than lane by lane beside them.
bool isWorthStaging(const Sweep &sweep, mlir::Value value);

/// Evaluates such a value over a patch, into a tile that is contiguous along
/// the rows.
void stageMatrix(Task &task, const Sweep &sweep, mlir::Value value,
                 const Patch &patch, const Tile &into);

} // namespace attn::cpu

#endif // ATTN_CPU_PANELS_HOISTING_H
