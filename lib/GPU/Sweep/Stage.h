#ifndef ATTN_GPU_SWEEP_STAGE_H
#define ATTN_GPU_SWEEP_STAGE_H

#include "GPU/Sweep/Sweep.h"

namespace attn::gpu {

/// A matrix in pieces, each a tile in registers or in shared memory.
struct Matrix {
  llvm::SmallVector<mlir::Value, 3> pieces;
  /// Whether the product sums over its rows rather than its columns.
  bool sumsRows = false;
};

/// Starts `sums += left · right`. With `first`, it takes just one instruction's
/// terms from there.
void multiply(const GridSweep &sweep, const Matrix &left, const Matrix &right,
              const PiecePairs &pairs, mlir::Value sums, bool startsAtZero,
              std::optional<int64_t> first = {});
/// Makes products one group.
void closeProducts(const GridSweep &sweep);
/// Waits until at most `pending` groups are running.
void waitForProducts(const GridSweep &sweep, llvm::ArrayRef<mlir::Value> sums,
                     int64_t pending = 0);

/// Room in shared memory for some tiles of one operand.
class Stage {
public:
  Stage(Launch &launch, const TileOperand &operand, int64_t lines,
        int64_t features, int64_t slots);
  /// What one slot takes.
  static int64_t getBytes(const TileOperand &operand, int64_t lines,
                          int64_t features);

  Matrix asMatrix(const Expr &slot, bool sumsLines) const;

  /// `threads` threads fetch or compute a tile together.
  void fill(const Thread &at, const Expr &slot, const TileAxis &lines,
            const TileAxis &features, int64_t threads, bool isRolled) const;

  /// Whether the copy engine can do that: if the tile is a box of a tensor.
  bool isBox(const Body &body) const;
  /// One thread starts the copy of `getBoxBytes`.
  void copyBox(Thread &at, const Expr &slot, const TileAxis &lines,
               const TileAxis &features, const MBarrier &barrier) const;
  int64_t getBoxBytes() const {
    return operand.pieces * shape[0] * shape[1] * 2;
  }

private:
  llvm::SmallVector<mlir::Value, 3> getTiles(const Expr &slot) const;

  Emitter &b;
  const TileOperand &operand;
  simt::Offset shape;
  int64_t swizzle, slotBytes;
  Expr start;
};

} // namespace attn::gpu

#endif // ATTN_GPU_SWEEP_STAGE_H
