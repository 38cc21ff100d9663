#ifndef ATTN_CPU_BLOCKS_SCATTER_H
#define ATTN_CPU_BLOCKS_SCATTER_H

#include "CPU/Emit/Task.h"
#include "CPU/Tiles.h"

namespace attn::cpu {

/// Lowers a `kernel.scatter_add` without atomics. Work that might reach the
/// same element is cut into *parts*, each of which adds into its own copy of
/// the target. The copies are then summed in order.
class Scatter {
public:
  Scatter(Emitter &b, const kernel::Axes &axes, kernel::ScatterAddOp op,
          const Tiles &tiles);

  /// Whether work at different positions along `axis` never meets.
  bool separates(mlir::Value axis) const;
  /// How many copies fit in the memory that partial sums may take.
  Expr affordableParts() const;

  /// Emit a launch before the kernel's, and one after it.
  void clearCopies(const Expr &count);
  void sumCopies() const;

  /// Has the op add to the copy of one part.
  void redirect(const Expr &part);

private:
  void
  forEachStretch(const Expr &count,
                 llvm::function_ref<void(Task &, const Loops &)> body) const;

  mutable kernel::ScatterAddOp op;
  Emitter &b;
  const kernel::Axes &axes;
  const Tiles &tiles;
  mlir::Value target;
  Expr elements = 1, parts;
  mlir::Value copies;
};

} // namespace attn::cpu

#endif // ATTN_CPU_BLOCKS_SCATTER_H
