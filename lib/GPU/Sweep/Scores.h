#ifndef ATTN_GPU_SWEEP_SCORES_H
#define ATTN_GPU_SWEEP_SCORES_H

#include "GPU/Sweep/Sweep.h"

namespace attn::gpu {

/// A task's tile of the sweep's matrix, in registers.
class ScoreTile {
public:
  /// Evaluates what stays the same along each row.
  ScoreTile(const GridSweep &sweep, const BlockTask &task);

  /// One tile for each dot.
  llvm::ArrayRef<mlir::Value> getProducts() const { return products; }
  /// Has a value of the body read from a tile.
  void stage(mlir::Value value, mlir::Value tile) { staged[value] = tile; }

  /// With `isWhole`, the caller knows that all the tile's columns exist.
  void forEach(const ColumnTile &tile, bool isWhole,
               llvm::function_ref<void(TileElement &)> body) const;

  RegistersAttr layout, rowLayout;

private:
  const GridSweep &sweep;
  const BlockTask &task;
  llvm::SmallVector<mlir::Value, 2> products;
  StagedTiles staged;
};

} // namespace attn::gpu

#endif // ATTN_GPU_SWEEP_SCORES_H
