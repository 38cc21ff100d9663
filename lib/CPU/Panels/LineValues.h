#ifndef ATTN_CPU_PANELS_LINEVALUES_H
#define ATTN_CPU_PANELS_LINEVALUES_H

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

} // namespace attn::cpu

#endif // ATTN_CPU_PANELS_LINEVALUES_H
