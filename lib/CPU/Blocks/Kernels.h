// How each kind of kernel is cut into tasks.

#ifndef ATTN_CPU_BLOCKS_KERNELS_H
#define ATTN_CPU_BLOCKS_KERNELS_H

#include "CPU/Emit/Sweep.h"

namespace attn::cpu {

/// The numbers that a row's packed operands and sums take.
Expr floatsPerRow(const Sweep &sweep);
/// How many panels the cache holds, at so many elements for each row.
Expr cachedPanels(const Tiles &tiles, const Expr &floats);

/// Lowers a `kernel.scatter_add` without atomics. Work that might reach the
/// same element is cut into *parts*, each of which adds into its own copy of
/// the target. The copies are then summed in order.
class Scatter {
public:
  Scatter(Emitter &b, const kernel::AxisInfo &axes, kernel::ScatterAddOp op,
          const Tiles &tiles);

  /// Whether work at different positions along `axis` never meets.
  bool separates(mlir::Value axis) const;
  /// How many copies fit in the memory that partial sums may take.
  Expr affordableParts() const { return Tiles::affordableCopies(elements); }

  /// Emit a launch before the kernel's, and one after it. Where they can, they
  /// go around its loop over blocks.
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
  const kernel::AxisInfo &axes;
  const Tiles &tiles;
  mlir::Value target;
  Expr elements = 1, parts;
  mlir::Value copies;
  /// Null unless the copies last for all trips of this loop.
  mlir::Operation *blocks = nullptr;
};

/// For a walk that sums over its rows, or scatters.
void shareSummingSweep(Sweep &sweep);
void lowerScan(Emitter &b, const kernel::AxisInfo &axes, kernel::ScanOp op,
               const Tiles &tiles);
void lowerLoop(Emitter &b, kernel::LoopOp loop, const Tiles &tiles);

} // namespace attn::cpu

#endif // ATTN_CPU_BLOCKS_KERNELS_H
