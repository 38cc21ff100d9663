#ifndef ATTN_CPU_EMIT_DIAGONALS_H
#define ATTN_CPU_EMIT_DIAGONALS_H

#include "CPU/Emit/Sweep.h"

namespace attn::cpu {

/// Whether `value` is the same along each diagonal, as whatever depends only on
/// the distance from row to column is.
bool followsDiagonals(const kernel::AxisInfo &axes, mlir::Value value);

/// For a run of rows and a run of columns, rows that meet the first column once
/// on each diagonal. They may begin above the matrix, so only what follows
/// diagonals can be evaluated there.
Strip crossDiagonals(const Strip &rows, const Strip &columns);

/// A number for each diagonal of a run of rows and a run of columns.
class Diagonals {
public:
  /// Cuts a patch into such runs.
  static void forEachIn(Task &task, const Sweep &sweep, const Patch &patch,
                        llvm::function_ref<void(const Diagonals &)> body);

  /// Visits each diagonal, as `crossDiagonals` does.
  void
  forEach(llvm::function_ref<void(Point &, const Tile &numbers)> body) const;
  /// Gives each element of `matrix` its diagonal's number.
  void spreadInto(const Tile &matrix) const;
  /// Sets each number to the sum along its diagonal of `matrix`.
  void sumFrom(const Tile &matrix) const;

private:
  Diagonals(Task &task, const Sweep &sweep, const Strip &rows,
            const Strip &columns);

  Tile byElement() const;

  Task &task;
  const Sweep &sweep;
  Strip rows, columns;
  Tile memory;
};

} // namespace attn::cpu

#endif // ATTN_CPU_EMIT_DIAGONALS_H
