#ifndef ATTN_GPU_SWEEP_TILELIST_H
#define ATTN_GPU_SWEEP_TILELIST_H

#include "GPU/Sweep/Sweep.h"

namespace attn::gpu {

/// The live tiles of each block of rows, as the sweep's `simt.tile_list` has
/// them. Without one, all tiles are live.
struct TileList {
  /// A record's words. Tiles that the list has no room for are taken as mixed,
  /// from the first to the last: that keeps the list linear in the length.
  enum Word : int64_t { Listed, Rest, Live, List };
  static constexpr int64_t longestList = 2048;
  /// The first word counts tasks.
  static constexpr int64_t firstRecord = 1;

  /// The live tiles of one task.
  struct Walk {
    /// Of the whole block of rows: where its record is, how many tiles that
    /// lists, the first of the unlisted ones, and how many there are in all.
    Expr record, listed, rest, live;
    /// The task's own.
    Expr first, count;
  };

  explicit TileList(const GridSweep &sweep);

  Walk open(const BlockTask &task) const;
  /// The entry of a task's tile, for `GridSweep::decode`.
  Expr getEntry(const Walk &walk, const Expr &step) const;

  /// Whether tasks may differ much in length.
  bool isUneven() const { return memory != nullptr; }
  /// If so: 0 for the first thread that asks, 1 for the next, and so on.
  Expr takeNumber() const;

  Expr read(const Expr &place) const;

  const GridSweep &sweep;
  Emitter &b;
  /// The batch axes that the predicates tell apart.
  AxisGroup batch;
  Expr recordSize;
  mlir::Value memory;
};

} // namespace attn::gpu

#endif // ATTN_GPU_SWEEP_TILELIST_H
