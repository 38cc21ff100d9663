#ifndef ATTN_CPU_SCHEDULES_SIBLINGS_H
#define ATTN_CPU_SCHEDULES_SIBLINGS_H

#include "Codegen/Task.h"

namespace attn::cpu {

/// Neighbours along the last batch axis that one task takes together, a tile of
/// each in turn. Where their columns alternate in memory, as heads do in a
/// [B,T,H,D] cache, that reads it in order, which is much quicker.
class Siblings {
public:
  /// With a constant 1 for `most`, this emits nothing.
  Siblings(const AxisGroup &batch, const Expr &most = 1)
      : batch(&batch), most(most) {}

  static constexpr int64_t limit = 32;

  const Expr &getMost() const { return most; }
  Expr countGroups() const;
  /// The batch position at which a group starts.
  Expr locate(const Expr &group) const;
  /// How many there are in the group that starts at `first`.
  Expr countFrom(const Expr &first) const;

  /// Runs `body` in the batch of each sibling.
  void forEach(Task &task, const Expr &first,
               llvm::function_ref<void()> body) const;
  /// The number of the one that `forEach` is at.
  const Expr &getCurrent() const { return current; }

private:
  Expr length() const { return max(batch->extents.back(), 1); }

  const AxisGroup *batch;
  Expr most;
  mutable Expr current = 0;
};

} // namespace attn::cpu

#endif // ATTN_CPU_SCHEDULES_SIBLINGS_H
