#ifndef ATTN_GPU_SWEEP_ACCUMULATOR_H
#define ATTN_GPU_SWEEP_ACCUMULATOR_H

#include "GPU/Schedules/Kernels.h"
#include "GPU/Sweep/Scores.h"
#include "GPU/Sweep/Stage.h"

namespace attn::gpu {

/// The running sums of a task's consumers. A schedule calls the steps in this
/// order for each tile, and may start the next tile's dots after `weigh`.
class Accumulator {
public:
  Accumulator(const Sweep &sweep, const Task &task, const Scores &scores);

  /// Turns the products into weights, and updates maxima and totals.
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
  void finish(const Expr &number, const Plan &plan, const Parts &parts);

private:
  struct State {
    const Form::Consumer *consumer;
    /// Under softmax, the term is `unscaled * scale` with a positive scale, and
    /// maxima are of the former. Where that fails, `correction` is not 1.
    mlir::Value unscaled;
    Expr scale, correction;

    // Tiles of the matrix: its terms, which become its weights, and their
    // pieces.
    mlir::Value terms;
    Matrix weights;
    // Tiles of the rows. `totals` has a column for each thread of a row.
    mlir::Value max, shrink, totals;
    // Tiles of the width. If set, products go to `added` first.
    mlir::Value weighted, added;
  };

  void separateScale(State &state);
  void evaluateTerms(const ColumnTile &tile, bool isFull);
  void hideMissingColumns(const ColumnTile &tile);
  void exponentiate(const ColumnTile &tile, const State &state);
  void forEachIn(mlir::Value tile, llvm::function_ref<void(Element &)> body);
  Expr findRows(const Task &again, llvm::function_ref<Expr(Element &)> test);
  Expr findSpoiltRows(const Task &again, const StagedTiles &results);

  const Sweep &sweep;
  Emitter &b;
  const Task &task;
  const Scores &scores;
  llvm::SmallVector<State, 2> states;
  Variable hasMoved;
};

} // namespace attn::gpu

#endif // ATTN_GPU_SWEEP_ACCUMULATOR_H
