#ifndef ATTN_CPU_TILES_H
#define ATTN_CPU_TILES_H

#include "Codegen/Tile.h"
#include "Codegen/TileSizes.h"

namespace attn::cpu {

/// Mark a function whose processor widens bf16 quickest by shuffles, or has an
/// instruction for `cpu.pair_dot`.
inline constexpr llvm::StringLiteral shufflesName = "cpu.widens_by_shuffles",
                                     pairsName = "cpu.has_pair_dot";

/// On an ordered `tile.contract`: a constant that its sums are multiplied by.
inline constexpr llvm::StringLiteral scaleName = "cpu.scale";

/// A kernel's tile sizes, as recorded in its `tiles` attribute.
///
/// A task takes a *block* of rows and walks the columns one *tile* at a time.
/// Each tile meets each *panel* of the block, a *group* at a time.
struct Tiles : TileSizes<Tiles> {
  /// Numbers in a vector: as many as a register holds, and at least four.
  int64_t lanes = 0;
  /// Independent vector accumulators that fit in registers.
  int64_t accumulators = 0;
  /// Whether lanes run along the rows. Otherwise they follow the operands'
  /// memory: the depth, the columns and the width in turn.
  int64_t rowLanes = 0;
  /// Whether a plain reduction takes its terms straight from memory, which they
  /// lie along.
  int64_t direct = 0;
  int64_t panel = 0;
  /// A last panel with no more rows than this has micro-kernels of its own.
  int64_t tail = 0;
  /// Columns, or width positions, in one register block.
  int64_t group = 0;
  /// The most steps of a micro-kernel's sum in each trip of its loop.
  int64_t steps = 0;
  /// Whether products of bf16 numbers take two steps in each instruction.
  int64_t pairs = 0;
  int64_t columns = 0;
  /// The step by which dead columns are cut from a mixed tile.
  int64_t trim = 0;
  /// With no more columns than this, stored products read their rows in place.
  int64_t streamed = 0;
  /// A longer or unknown depth is walked in blocks.
  int64_t wholeDepth = 0;
  int64_t depthBlock = 0;
  /// The cache that a block's packed rows and sums may take, if they were f32.
  int64_t blockBytes = 0;
  /// Columns that are summed apart from the rest, which bounds rounding error.
  int64_t chunk = 0;

  /// How many tasks to aim for where each needs partial sums of its own. It
  /// decides the order of those sums, so it must not follow the thread count.
  int64_t tasks = 0;

  /// Enough work to pay for handing out a task.
  static constexpr int64_t pointsPerTask = 16384;
  /// Memory is read in a few streams, not a line from each of many pages.
  static constexpr int64_t memoryStreams = 8;

  static llvm::ArrayRef<Field> getFields();

  /// How many partial sums of `floats` elements each to allow; at least one.
  static Expr affordableCopies(const Expr &floats);
  /// A tail has as many accumulators as a whole panel, so its groups are wider.
  int64_t widestGroup() const { return tail > 0 ? 2 * group : group; }
  /// Lanes for a loop over `count` elements: at most `vectors` registers'
  /// worth, and leaving no remainder if that can be known.
  int64_t lanesFor(const Expr &count, int64_t vectors = 2) const;
  /// The same for runs along a group's last axis.
  int64_t lanesAlong(const AxisGroup &axes, int64_t vectors = 2) const {
    return axes.extents.empty() ? 1 : lanesFor(axes.extents.back(), vectors);
  }
};

} // namespace attn::cpu

#endif // ATTN_CPU_TILES_H
