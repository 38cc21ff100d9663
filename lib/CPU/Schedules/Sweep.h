#ifndef ATTN_CPU_SCHEDULES_SWEEP_H
#define ATTN_CPU_SCHEDULES_SWEEP_H

#include "CPU/Panels/NarrowIndices.h"
#include "CPU/Schedules/Scanner.h"
#include "CPU/Schedules/Siblings.h"
#include "CPU/Tiles.h"

#include <map>

namespace attn::cpu {

/// A sweep that is being lowered: its axes by role, and its tile sizes.
struct Sweep {
  struct Dot {
    mlir::Value row, column, product;
    AxisGroup depth;
    /// Whether the operands are packed as pairs of bf16 numbers.
    bool isPaired = false;
  };

  /// Where a block starts.
  struct Place {
    Expr batch, row;
  };

  Sweep(Emitter &b, kernel::SweepOp op, const Tiles &tiles,
        std::optional<int64_t> surveyNumber);
  Sweep(const Sweep &) = delete;
  Sweep &operator=(const Sweep &) = delete;

  /// Rows in a block: as many as the cache holds at `floatsPerRow` each, and
  /// few enough that there are about `wantedBlocks` in all batches together.
  Expr blockRows(const Expr &floatsPerRow, const Expr &wantedBlocks) const;
  /// How many panels the cache holds.
  Expr cachedPanels(const Expr &floatsPerRow) const;
  /// Enough tasks for the workers to even out their loads.
  Expr wantedTasks(int64_t perWorker = 4) const;
  /// The elements that one packed row takes, over all producers.
  Expr packedDepth() const;
  bool isBlocked(const Dot &dot) const;

  const AxisGroup &widthOf(kernel::AccumulateOp consumer) const {
    return widths.at(consumer);
  }

  /// Calls `body` with the rows rounded up to a panel, or to its tail if that
  /// is enough.
  void withWholePanel(const Strip &panel,
                      llvm::function_ref<void(const Strip &)> body) const;

  void enterBatch(Task &task, const Expr &position);
  /// That of the first sibling.
  const Expr &getBatchPosition() const { return batchPosition; }
  void forEachSibling(Task &task, llvm::function_ref<void()> body) const {
    siblings.forEach(task, batchPosition, body);
  }
  Place locateBlock(const Expr &number, const Expr &blockRows) const;
  /// Enters the batch of the block with the given number, and gives its rows.
  Strip enterBlock(Task &task, const Expr &number, const Expr &blockRows);
  Expr blockCount(const Expr &blockRows) const {
    return siblings.countGroups() * ceilDiv(rows.size, blockRows);
  }

  Liveness classify(Task &task, mlir::Value predicate, const Strip &someRows,
                    const Strip &someColumns, Effort effort) const;
  void forEachLiveTile(const Strip &range,
                       llvm::function_ref<Expr(const Strip &)> isLive,
                       llvm::function_ref<void(const Strip &)> body) const {
    attn::forEachLiveTile(b, range, tiles.columns, isLive, body);
  }
  /// Whether `predicate` surely rules out all columns after a tile.
  Expr endsWith(Task &task, mlir::Value predicate, const Strip &someRows,
                const Strip &tile) const;
  /// Visits a full tile whole, and a mixed one in the parts between its dead
  /// columns. `body` is told whether the part is full.
  void forEachLivePart(
      const Strip &tile, llvm::function_ref<Liveness(const Strip &)> classify,
      llvm::function_ref<void(const Strip &, const Expr &)> body) const;
  /// Reports a live part of a tile, if a survey was asked for.
  void survey(const Expr &isFirstVisit, const Strip &someRows,
              const Strip &someColumns, const Expr &full) const;

  /// Whether more of the loads behind `value` are contiguous along `group` than
  /// along `other`. Any group beats one without axes.
  bool liesAlong(mlir::Value value, const AxisGroup &group,
                 const AxisGroup &other) const;

  Emitter &b;
  kernel::SweepOp op;
  kernel::Axes axes;
  Tiles tiles;
  AxisGroup batch, rows, columns, width;
  llvm::SmallVector<Dot> dots;
  NarrowIndices narrow{axes};
  Siblings siblings{batch};
  /// The block that the same worker is likely to take next, if that is known.
  std::optional<Place> following;

private:
  std::map<mlir::Operation *, AxisGroup> widths;
  std::optional<int64_t> surveyNumber;
  Expr batchPosition;
};

bool isWidenedBF16(mlir::Value value);

/// A row length for scratch that keeps successive rows in different cache sets.
Expr paddedStride(const Expr &count);

} // namespace attn::cpu

#endif // ATTN_CPU_SCHEDULES_SWEEP_H
