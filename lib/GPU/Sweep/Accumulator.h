#ifndef ATTN_GPU_SWEEP_ACCUMULATOR_H
#define ATTN_GPU_SWEEP_ACCUMULATOR_H

#include "GPU/Schedules/Kernels.h"
#include "GPU/Sweep/Scores.h"
#include "GPU/Sweep/Stage.h"

namespace attn::gpu {

/// The states of a task's walk. A schedule calls the steps in this
/// order for each tile, and may start the next tile's dots after `weigh`.
class Accumulator {
public:
  Accumulator(const GridSweep &sweep, const BlockTask &task, ScoreTile &scores);

  /// Turns the products into weights, and updates the states that have no
  /// width.
  void weigh(const ColumnTile &tile);
  /// Brings the weighted sums to the new maxima.
  void rescale();
  /// Rounds the weights for the tensor cores.
  void roundWeights();
  /// Starts the products of weights and values, as one group.
  void startProducts(llvm::function_ref<Matrix(size_t consumer)> getValues);
  void finishProducts();

  /// Writes the results after the last tile. The task is worked out again from
  /// its number, which frees the loop of all that only this needs.
  void finish(const Expr &number, const TileList &list);

private:
  /// The tiles of one product of weights and values.
  struct WeightedSum {
    const Form::Consumer *consumer;
    Matrix weights;
    /// If set, products go here first.
    mlir::Value added;
  };

  void evaluate(const tile::Step &step, const ColumnTile &tile, bool isFull);
  void movePivots(const tile::Step &step);
  void rescale(const tile::Reduction &sum);
  void forEachIn(mlir::Value tile,
                 llvm::function_ref<void(TileElement &)> body);
  Expr findRows(const BlockTask &again, const StagedTiles &results,
                llvm::function_ref<Expr(TileElement &)> test);
  Expr findSpoiltRows(const BlockTask &again, const StagedTiles &results);
  StagedTiles getResults();

  const GridSweep &sweep;
  const tile::TileProgram &program;
  Emitter &b;
  const BlockTask &task;
  ScoreTile &scores;
  /// Each state by its result, and the steps' staged tiles and row values. A
  /// plain sum of a row has a column for each of the row's threads.
  StagedTiles tiles;
  llvm::SmallVector<WeightedSum, 2> sums;
  Variable hasMoved;
};

} // namespace attn::gpu

#endif // ATTN_GPU_SWEEP_ACCUMULATOR_H
