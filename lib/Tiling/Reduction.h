#ifndef ATTN_TILING_REDUCTION_H
#define ATTN_TILING_REDUCTION_H

#include "Tiling/TensorTile.h"

namespace attn::tiling {

/// What a tile of rows has gathered from the columns so far, for each result of
/// a `kernel.accumulate` that its combiner has.
class Reduction {
public:
  /// The state before any column.
  Reduction(Emitter &b, kernel::AccumulateOp op, const Strip &rows,
            const Strip &width);

  /// Takes in a tile of columns, whose `products` are known.
  void update(const Evaluator &at, const Strip &columns,
              const KnownTiles &products);

  /// Each of the op's results with its tile. Loops carry these.
  KnownTiles state;

private:
  TensorTile weighSoftmax(const TensorTile &scores);
  void addProducts(const TensorTile &weights, const TensorTile &values,
                   llvm::function_ref<TensorTile()> findKept);

  Emitter &b;
  kernel::AccumulateOp op;
  Strip rows, width;
};

} // namespace attn::tiling

#endif // ATTN_TILING_REDUCTION_H
