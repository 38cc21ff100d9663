#ifndef ATTN_GPU_SWEEP_SWEEP_H
#define ATTN_GPU_SWEEP_SWEEP_H

#include "GPU/Analysis/Form.h"
#include "GPU/Emit/Element.h"
#include "GPU/Emit/Launch.h"

#include <deque>

namespace attn::gpu {

/// One tile of a sweep's columns.
struct ColumnTile {
  Expr repeat;
  /// Its number within the repeat.
  Expr number;
  /// False if each of its columns exists and is kept in each row.
  Expr isMixed;
};

/// A sweep that is being lowered: its axes by role, and its tile sizes.
/// Positions are i32 if it has products or a width, and else indices.
struct GridSweep {
  GridSweep(Emitter &b, Form &form, const GPUTiles &tiles);
  GridSweep(const GridSweep &) = delete;
  GridSweep &operator=(const GridSweep &) = delete;

  /// `blocks`, or more than the runtime accepts if positions would overflow.
  Expr limit(const Expr &blocks) const;
  AxisGroup makeGroup(Role role, mlir::ValueRange axes) const;
  /// `entry` is twice the tile's number over all repeats, plus one if mixed.
  ColumnTile decode(const Expr &entry) const;
  /// Binds the tile's repeat in `at`, and gives its columns.
  TileAxis enter(Thread &at, const ColumnTile &tile) const;
  Expr isRagged(const ColumnTile &tile) const {
    return (tile.number + 1) * tiles.columns > columns.size;
  }
  RegistersAttr getLayout(int64_t columnCount) const {
    return RegistersAttr::getProduct(b.getContext(), {tiles.rows, columnCount},
                                     tiles.warps);
  }
  const AxisGroup &widthOf(const tile::Reduction &sum) const {
    return widths[&sum - form.program.reductions.data()];
  }
  /// The part of a consumer's width that a task with this share takes.
  TileAxis getWidth(const Form::Consumer &consumer, const Expr &share) const;

  Emitter &b;
  Form &form;
  Body &body;
  GPUTiles tiles;
  mlir::Type positionType;
  AxisGroup batch, rows, repeats, columns, parts;
  /// One for each dot, and one for each reduction.
  std::deque<AxisGroup> depths, widths;
  /// These are unset without products. The last two are at least 1.
  Expr rowBlocks, tilesPerRepeat, tileCount, depthSteps, widthShares;
  /// How many tasks share the columns of some rows.
  Expr partCount;
};

/// What one block does at a time: some rows against a part of the columns.
struct BlockTask {
  /// Long tasks come first, and neighbours read the same column operands.
  BlockTask(const GridSweep &sweep, const Expr &number);
  static Expr count(const GridSweep &sweep) {
    return sweep.batch.size * sweep.rowBlocks * sweep.widthShares *
           sweep.partCount;
  }

  /// Knows what is the same throughout the task.
  Thread at;
  Expr rowBlock, part, widthShare;
  TileAxis rows;
};

/// Into how many parts to cut a sweep's columns, so that `blocks` blocks for
/// each part fill the GPU. An index.
Expr countParts(const GridSweep &sweep, const Expr &blocks);

/// Gives a walk, whose tiles are chosen, its count of parts.
void askForParts(Form &form);

/// Emits `write` for the stores that follow the walk, or for those of its
/// states if the task had only a part.
void forEachOutput(
    const GridSweep &sweep,
    llvm::function_ref<void(const tile::Reduction *wide,
                            llvm::ArrayRef<mlir::Operation *> stores)>
        write);

} // namespace attn::gpu

#endif // ATTN_GPU_SWEEP_SWEEP_H
