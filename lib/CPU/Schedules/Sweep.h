#ifndef ATTN_CPU_SCHEDULES_SWEEP_H
#define ATTN_CPU_SCHEDULES_SWEEP_H

#include "CPU/Panels/NarrowIndices.h"
#include "CPU/Schedules/Scanner.h"
#include "CPU/Schedules/Siblings.h"
#include "CPU/Tiles.h"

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
  bool takesPairs(tile::ContractOp op) const {
    return tiles.pairs && op.getLhsType().isBF16() && op.getRhsType().isBF16();
  }

  const AxisGroup &widthOf(const tile::Reduction &sum) const {
    return widths[&sum - program.reductions.data()];
  }
  /// The elements that a row's sums and values take in the cache.
  Expr totalWidth() const;
  /// Whether any of `values` varies along the axes of `group`.
  bool varies(mlir::ValueRange values, const AxisGroup &group) const {
    return axes.of(values) & axes.of(group.axes);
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

  Liveness classify(Task &task, const tile::Predicates &predicates,
                    const Strip &someRows, const Strip &someColumns,
                    Effort effort, const Expr &visitsFills = false) const;
  /// Whether the indices alone leave anything of a tile, fills included.
  Expr mayBeLive(Task &task, const Strip &someRows,
                 const Strip &someColumns) const {
    return classify(task, {program.predicates.live, {}}, someRows, someColumns,
                    Effort::Indices)
        .any;
  }
  void forEachLiveTile(const Strip &range,
                       llvm::function_ref<Expr(const Strip &)> isLive,
                       llvm::function_ref<void(const Strip &)> body) const {
    attn::forEachLiveTile(b, range, tiles.columns, isLive, body);
  }
  /// Whether all columns after a tile are surely dead.
  Expr endsWith(Task &task, const Strip &someRows, const Strip &tile) const;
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
  tile::TileProgram program;
  const kernel::Axes &axes = program.axes;
  Tiles tiles;
  AxisGroup batch, rows, columns, width, parts;
  llvm::SmallVector<Dot> dots;
  /// Those of the sweep's weighted sum, if it has that one and no partial sums.
  /// They are prefetched like the products' operands.
  mlir::Value values;
  /// The part of the columns that the task is in.
  Expr part = 0;
  NarrowIndices narrow{axes};
  Siblings siblings{batch};
  /// The block that the same worker is likely to take next, if that is known.
  std::optional<Place> following;

private:
  std::vector<AxisGroup> widths;
  std::optional<int64_t> surveyNumber;
  Expr batchPosition;
};

/// A row length for scratch that keeps successive rows in different cache sets.
Expr paddedStride(const Expr &count);

} // namespace attn::cpu

#endif // ATTN_CPU_SCHEDULES_SWEEP_H
