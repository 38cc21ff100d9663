#ifndef ATTN_GPU_SWEEP_ROWSUMS_H
#define ATTN_GPU_SWEEP_ROWSUMS_H

#include "GPU/Sweep/Sweep.h"

namespace attn::gpu {

/// A walk's states for one row, in one thread's registers.
class RowSums {
public:
  /// `getPlaces` gives the positions in a wide state that this thread has.
  /// Those past the end are never written.
  RowSums(const GridSweep &sweep,
          llvm::function_ref<llvm::SmallVector<Expr>(const tile::Reduction &)>
              getPlaces = nullptr);

  /// Runs the walk's update on a tile of one column, which `column` is in.
  void update(const Thread &column) const;
  /// Merges the states that `part` has left.
  void merge(const Thread &part) const;
  /// Merges those of a team of lanes.
  void combineLanes(const Thread &row, int64_t team) const;
  /// Stores that are not wide take place only where `ownsRow`.
  void write(const Thread &row, const Expr &ownsRow) const;

private:
  /// One element of a state. A state with no width has one, with no place.
  struct StateSlot {
    const tile::Reduction &sum;
    std::optional<Expr> place;
    Variable value;
  };

  /// Visits the narrow slots in `at`, and then each wide one in a point inside.
  void forEachSlot(
      Thread &at,
      llvm::function_ref<void(Thread &, const StateSlot &)> visit) const;
  void
  merge(const Thread &row,
        llvm::function_ref<Expr(Thread &, const StateSlot &)> getOther) const;

  const GridSweep &sweep;
  std::vector<StateSlot> slots;
};

} // namespace attn::gpu

#endif // ATTN_GPU_SWEEP_ROWSUMS_H
