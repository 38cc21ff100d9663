#ifndef ATTN_CPU_PANELS_LAYOUT_H
#define ATTN_CPU_PANELS_LAYOUT_H

#include "CPU/Emit/Sweep.h"

namespace attn::cpu {

/// All of a walk that depends on which way its lanes run: how operands are
/// read, and how tiles lie in scratch.
class Layout {
public:
  virtual ~Layout() = default;

  /// Work that all of a block's panels share, and all of a panel's tiles.
  virtual void prepareTile(const Strip &tile) = 0;
  virtual void preparePanel(const Strip &panel) {}
  /// Makes a patch's products. Gives what the body then finds in scratch.
  virtual Staged produce(const Patch &patch) = 0;
  /// Where the first step of a full tile only takes the products' maximum,
  /// `produce` may leave here each row's largest over whole register blocks.
  virtual std::optional<Tile> getLargest(const Patch &patch) {
    return std::nullopt;
  }
  /// Adds to `staged` whatever else `roots` need there, without looking below
  /// the values in `assumed`.
  virtual void stage(const Patch &patch, mlir::ValueRange roots,
                     mlir::ValueRange assumed, Staged &staged) {}

  /// The scratch in which a value of the matrix waits, such as a `tile.stage`.
  virtual Tile getHome(const Patch &patch, mlir::Value value) = 0;
  /// The loop is unrolled if its body `isShort`.
  virtual void forEachScore(const Patch &patch, const Staged &staged,
                            bool isShort,
                            llvm::function_ref<void(Point &)> body) = 0;

  /// `sums = sums * rescale + weights · values`, where `rescale` is optional.
  virtual void addProducts(const Patch &patch, const tile::Reduction &sum,
                           const Tile &sums, const Tile *rescale) = 0;
};

std::unique_ptr<Layout> createRowLanes(Task &task, const Sweep &sweep);
std::unique_ptr<Layout> createColumnLanes(Task &task, const Sweep &sweep);

} // namespace attn::cpu

#endif // ATTN_CPU_PANELS_LAYOUT_H
