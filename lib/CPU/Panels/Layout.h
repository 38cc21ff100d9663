#ifndef ATTN_CPU_PANELS_LAYOUT_H
#define ATTN_CPU_PANELS_LAYOUT_H

#include "CPU/Schedules/Sweep.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace attn::cpu {

/// The live columns of one tile, as one panel of rows meets them.
struct Patch {
  Strip panel, tile, columns;
};

/// For a softmax. A NaN need not reach its maximum, as it reaches the weights.
inline void keepLarger(Point &at, const Tile &largest, const Expr &score) {
  at.update(largest, [&](const Expr &before) {
    return at.b.make<mlir::arith::MaxNumFOp>(score.getValue(),
                                             before.getValue());
  });
}

/// All of an accumulating sweep that depends on which way its lanes run: how
/// operands are read, and how scores and sums lie in scratch.
class Layout {
public:
  virtual ~Layout() = default;

  /// Work that all of a block's panels share. `isLast` only guides prefetching.
  virtual void prepareTile(const Strip &tile, const Expr &isLast) = 0;
  /// Makes a patch's products. Gives what the body then finds in scratch.
  virtual Staged produce(const Patch &patch) = 0;
  /// Where a softmax's terms are just products, `produce` may leave them in
  /// scores 0, and here each row's largest over whole register blocks.
  virtual std::optional<Tile> getLargest(const Patch &patch) {
    return std::nullopt;
  }
  /// Adds to `staged` whatever else `root` needs there, without looking below
  /// the values in `assumed`.
  virtual void stage(const Patch &patch, mlir::Value root,
                     mlir::ValueRange assumed, Staged &staged) {}

  /// One of two tiles with an element for each score of a patch.
  virtual Tile getScores(const Patch &patch, unsigned which) = 0;
  /// The loop is unrolled if its body `isShort`.
  virtual void forEachScore(const Patch &patch, const Staged &staged,
                            bool isShort,
                            llvm::function_ref<void(Point &)> body) = 0;

  /// `sums = sums * rescale + weights · values`, where `rescale` is optional.
  virtual void consume(const Patch &patch, const Tile &weights,
                       const Tile &sums, const Tile *rescale) = 0;
  /// Visits each row, column and width position, and gives the value there.
  virtual void
  forEachProduct(const Patch &patch,
                 llvm::function_ref<void(Point &, const Expr &)> body) = 0;
};

std::unique_ptr<Layout> createRowLanes(Task &task, const Sweep &sweep,
                                       kernel::AccumulateOp consumer,
                                       const Strip &block,
                                       const Expr &blockRows);
std::unique_ptr<Layout> createColumnLanes(Task &task, const Sweep &sweep,
                                          kernel::AccumulateOp consumer,
                                          const Strip &block,
                                          const Expr &blockRows);

} // namespace attn::cpu

#endif // ATTN_CPU_PANELS_LAYOUT_H
