#ifndef ATTN_CPU_EMIT_STATES_H
#define ATTN_CPU_EMIT_STATES_H

#include "CPU/Emit/Sweep.h"

namespace attn::cpu {

/// A walk's states in memory: those of a panel of rows, or the transposed ones
/// of some columns.
class States {
public:
  /// Scratch for the states of a block's rows, and of its siblings'.
  static Tile allocate(Task &task, const Sweep &sweep);
  /// The numbers that the states of all the columns take.
  static Expr floatsOfColumns(const Sweep &sweep);

  /// `memory` is from `allocate`.
  static States ofPanel(Task &task, const Sweep &sweep, const Tile &memory,
                        const Strip &panel);
  /// `memory` holds those of all the columns.
  static States ofColumns(Task &task, const Sweep &sweep, const Tile &memory,
                          const Strip &columns);

  const Tile &operator[](const tile::Reduction &sum) const {
    return tiles.find(&sum)->second;
  }

  void clear() const;
  /// `other` gives an element of the states to merge with.
  void
  merge(llvm::function_ref<Expr(Point &, const tile::Reduction &)> other) const;
  void merge(const States &other) const {
    merge([&](Point &at, auto &sum) { return at.read(other[sum]); });
  }
  /// Runs the sweep's stores that take these states.
  void finish() const;

  /// Whether the quick walk's result for any row needs the filled tiles, or has
  /// a sum that 0 * NaN may have spoilt.
  Expr needFills() const;
  Expr areSpoilt() const;

  /// Loops over one state, or over any that has no width.
  Loops getLoops(const tile::Reduction *sum = nullptr) const;

private:
  States(Task &task, const Sweep &sweep, const Strip &lines)
      : task(task), sweep(sweep), lines(lines) {}

  bool hasLanesAlongRows() const {
    return sweep.tiles.rowLanes && lines.getRole() == Role::Row;
  }
  /// The results of the walk that have no width.
  Staged getNarrowResults() const;

  Task &task;
  const Sweep &sweep;
  Strip lines;
  llvm::SmallMapVector<const tile::Reduction *, Tile, 4> tiles;
};

} // namespace attn::cpu

#endif // ATTN_CPU_EMIT_STATES_H
