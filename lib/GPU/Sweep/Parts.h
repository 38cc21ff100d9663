#ifndef ATTN_GPU_SWEEP_PARTS_H
#define ATTN_GPU_SWEEP_PARTS_H

#include "GPU/Sweep/Sweep.h"

namespace attn::gpu {

/// Into how many parts to cut a sweep's columns, so that `blocks` blocks for
/// each part fill the GPU. An index.
Expr countParts(const Sweep &sweep, const Expr &blocks);

/// Stores that run together: for each row, or for each position of one
/// consumer's width.
struct Output {
  void perform(Evaluator &at) const {
    at.performEffects(
        [&](mlir::Operation *op) { return llvm::is_contained(stores, op); });
  }

  std::optional<size_t> consumer;
  llvm::SmallVector<mlir::Operation *> stores;
};

/// Where the sums of a sweep go. With one part they go to the sweep's own
/// stores. With several they wait in the workspace for a launch that merges
/// them in order.
class Parts {
public:
  /// Adds the stores and loads of partial sums to the sweep's body.
  Parts(const Sweep &sweep, const Expr &count);

  /// In the sweep's type of positions.
  const Expr &getCount() const { return count; }
  void enter(Point &at, const Expr &part) const;
  /// Emits `write` for each output of a task.
  void forEachOutput(llvm::function_ref<void(const Output &)> write) const;
  void emitMerge() const;

private:
  /// What a part has left of one consumer. `weighted` may be null.
  struct Loads {
    mlir::Value max, total, weighted;
  };
  llvm::SmallVector<Output>
  group(llvm::ArrayRef<mlir::Operation *> stores) const;

  const Sweep &sweep;
  Expr count;
  mlir::Value axis;
  llvm::SmallVector<Output> whole, partial;
  llvm::SmallVector<Loads> loads;
};

} // namespace attn::gpu

#endif // ATTN_GPU_SWEEP_PARTS_H
