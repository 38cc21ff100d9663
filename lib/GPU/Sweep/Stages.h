#ifndef ATTN_GPU_SWEEP_STAGES_H
#define ATTN_GPU_SWEEP_STAGES_H

#include "GPU/Sweep/Scores.h"
#include "GPU/Sweep/Stage.h"

namespace attn::gpu {

/// The shared memory that a sweep's operands take.
int64_t getSharedBytes(const Form &form, const GPUTiles &tiles);

/// Loaded values that a producer finds once for each column of a tile, so that
/// the other warps need not wait for global memory.
class ColumnValues {
public:
  ColumnValues(Launch &launch, const GridSweep &sweep);

  bool isEmpty() const { return values.empty(); }
  /// By one warpgroup.
  void fill(const BlockTask &task, const ColumnTile &tile,
            const Expr &slot) const;
  void stageIn(ScoreTile &scores, const Expr &slot) const;

private:
  llvm::SmallVector<mlir::Value> getTiles(const Expr &slot) const;

  const GridSweep &sweep;
  llvm::SmallVector<mlir::Value> values;
  Expr start;
};

/// The stages of all of a sweep's operands.
class Stages {
public:
  /// Brings one tile into a stage.
  using Load =
      llvm::function_ref<void(const Stage &, Thread &at, const TileAxis &lines,
                              const TileAxis &features)>;

  Stages(Launch &launch, const GridSweep &sweep);

  /// `step` counts along the depth.
  void loadRows(const BlockTask &task, const Expr &step, Load load) const;
  void loadColumns(const BlockTask &task, const ColumnTile &tile,
                   const Expr &step, Load load) const;
  void loadValues(const BlockTask &task, const ColumnTile &tile,
                  Load load) const;

  /// Starts one dot's product, as `multiply` does.
  void startDot(size_t number, const Expr &rowSlot, const Expr &columnSlot,
                mlir::Value sums, bool startsAtZero,
                std::optional<int64_t> first = {}) const;
  /// Starts the product of each dot that has `sums`, as one group.
  void startDots(const Expr &rowSlot, const Expr &columnSlot,
                 llvm::ArrayRef<mlir::Value> sums, bool startsAtZero) const;
  Matrix getValues(size_t consumer, const Expr &slot) const;

  /// One for each dot, and one for each consumer with values of its own.
  std::deque<Stage> rows, columns, values;

private:
  TileAxis getDepth(size_t dot, const Expr &step) const;

  const GridSweep &sweep;
  /// For each consumer.
  llvm::SmallVector<const Stage *, 2> sources;
};

} // namespace attn::gpu

#endif // ATTN_GPU_SWEEP_STAGES_H
