#ifndef ATTN_GPU_SWEEP_PLAN_H
#define ATTN_GPU_SWEEP_PLAN_H

#include "GPU/Sweep/Sweep.h"

namespace attn::gpu {

/// The live tiles of each block of rows. If a sweep has a predicate, a launch
/// of its own lists them in the workspace, once for all the heads that the
/// predicate does not tell apart.
class Plan {
public:
  /// The live tiles of one task.
  struct Walk {
    /// Of the whole block of rows: where its record is, how many tiles that
    /// lists, the first of the unlisted ones, and how many there are in all.
    Expr record, listed, rest, live;
    /// The task's own.
    Expr first, count;
  };

  explicit Plan(const Sweep &sweep);

  Walk open(const Task &task) const;
  /// The entry of a task's tile, for `Sweep::decode`.
  Expr getEntry(const Walk &walk, const Expr &step) const;

  /// Whether tasks may differ much in length.
  bool isUneven() const { return memory != nullptr; }
  /// If so: 0 for the first thread that asks, 1 for the next, and so on.
  Expr takeNumber() const;

private:
  class Writer;
  Expr read(const Expr &place) const;

  const Sweep &sweep;
  Emitter &b;
  AxisGroup batch;
  Expr recordSize;
  mlir::Value memory;
};

} // namespace attn::gpu

#endif // ATTN_GPU_SWEEP_PLAN_H
