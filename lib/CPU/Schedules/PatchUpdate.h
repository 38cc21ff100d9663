#ifndef ATTN_CPU_SCHEDULES_PATCHUPDATE_H
#define ATTN_CPU_SCHEDULES_PATCHUPDATE_H

#include "CPU/Panels/Layout.h"
#include "CPU/Schedules/Scatter.h"
#include "CPU/Schedules/States.h"

namespace attn::cpu {

/// Where a walk's sums go, other than the states of its own rows.
struct SharedSums {
  /// The transposed states, if there are any.
  const States *ofColumns = nullptr;
  llvm::ArrayRef<Scatter> scatters = {};
  /// The copy that scatters add to.
  Expr copy = 0;
};

/// Runs the `update` of a walk on one patch, a step at a time.
class PatchUpdate {
public:
  PatchUpdate(Task &task, const Sweep &sweep, Layout &layout,
              const Patch &patch, const States &states,
              const SharedSums &shared)
      : task(task), b(task.b), sweep(sweep), program(sweep.program),
        layout(layout), patch(patch), states(states), shared(shared) {}

  /// `areFinite` says whether a sum's values in this patch may simply be
  /// multiplied by weights of zero.
  void run(const Expr &isFull,
           llvm::function_ref<Expr(const tile::Reduction &)> areFinite);

private:
  Tile allocateRowTile() const;
  const Tile &getState(const tile::Reduction &sum) const {
    return sum.isTransposed ? (*shared.ofColumns)[sum] : states[sum];
  }
  void runStep(const tile::Step &step, const Expr &isFull);
  void evaluateScores(const tile::Step &step, const Staged &running,
                      std::optional<bool> isFull);
  void updateRows(const tile::Step &step, const Staged &running);
  void scatter(const Scatter &target, bool isFull);
  void addCarefully(const tile::Reduction &sum, const Tile *rescale);

  Task &task;
  Emitter &b;
  const Sweep &sweep;
  const tile::TileProgram &program;
  Layout &layout;
  const Patch &patch;
  const States &states;
  const SharedSums &shared;
  /// All that is known of the patch so far.
  Staged staged;
};

} // namespace attn::cpu

#endif // ATTN_CPU_SCHEDULES_PATCHUPDATE_H
