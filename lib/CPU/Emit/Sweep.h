#ifndef ATTN_CPU_EMIT_SWEEP_H
#define ATTN_CPU_EMIT_SWEEP_H

#include "CPU/CPUOps.h"
#include "CPU/Emit/Task.h"
#include "CPU/Tiles.h"
#include "Codegen/Classify.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace attn::cpu {

/// The live columns of one tile, as one panel of rows meets them.
struct Patch {
  Strip panel, tile, columns;
};

/// A sweep as the CPU's passes see it: its axes by role, its tile sizes, and
/// the block of it that is being emitted.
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

  Sweep(Emitter &b, kernel::SweepOp op, const Tiles &tiles);
  Sweep(Emitter &b, BlockOp op);
  Sweep(const Sweep &) = delete;
  Sweep &operator=(const Sweep &) = delete;

  /// Whether it is a walk with states or scatters.
  bool hasSums() const {
    return program.walk && (tiles.tasks > 0 || !program.reductions.empty());
  }
  /// Whether it is such a walk, or one that stores its matrix.
  bool hasUpdates() const {
    return hasSums() ||
           (program.walk && !axes.getOps<kernel::StoreOp>().empty());
  }
  /// Whether a dot's depth is walked in blocks.
  bool isBlocked(const Dot &dot) const;
  bool takesPairs(tile::ContractOp op) const {
    return tiles.pairs && op.getLhsType().isBF16() && op.getRhsType().isBF16();
  }
  const AxisGroup &widthOf(const tile::Reduction &sum) const {
    return widths[&sum - program.reductions.data()];
  }
  bool liesAlong(mlir::Value value, const AxisGroup &group,
                 const AxisGroup &other) const {
    return attn::liesAlong(axes, value, group.axes, other.axes);
  }
  Strip getStrip(const AxisGroup &group, mlir::Value first,
                 mlir::Value count) const {
    return {group, b(first), b(count)};
  }
  Strip getStrip(PrepareTileOp op) const {
    return getStrip(columns, op.getFirst(), op.getCount());
  }
  Strip getStrip(PreparePanelOp op) const {
    return getStrip(rows, op.getFirst(), op.getCount());
  }
  Strip getChunk(const Expr &number) const {
    return Strip(columns).part(number * tiles.chunk, tiles.chunk);
  }

  /// Emits a `cpu.block` for the block below, and moves the sweep into it.
  void emitBlock() const;
  /// How many siblings the block that starts at a batch position has.
  Expr countSiblings(const Expr &first) const;
  /// Runs `body` in the batch index of each of the block's siblings, or of one.
  void forEachSibling(Task &task, llvm::function_ref<void()> body) const;
  void inSibling(Task &task, const Expr &number,
                 llvm::function_ref<void()> body) const;
  /// Calls `body` ahead of each step of one kind in the block's schedule.
  template <typename Op>
  void forEachStep(Task &task, llvm::function_ref<void(Op)> body) const {
    blockOp.getSchedule().walk([&](Op step) {
      b.setInsertionPoint(step);
      inSibling(task, b(step.getSibling()), [&] { body(step); });
    });
  }

  /// Emits a `cpu.classify`.
  Liveness classify(Task &task, const tile::Predicates &predicates,
                    const Strip &someRows, const Strip &someColumns,
                    Effort effort, const Expr &visitsFills = false) const;
  /// Whether the indices alone leave anything of a tile, fills included.
  Expr mayBeLive(Task &task, const Strip &someRows,
                 const Strip &someColumns) const {
    return program.predicates.live.empty()
               ? true
               : classify(task, {program.predicates.live, {}}, someRows,
                          someColumns, Effort::Indices)
                     .any;
  }

  Emitter &b;
  tile::TileProgram program;
  const kernel::AxisInfo &axes = program.axes;
  Tiles tiles;
  AxisGroup batch, rows, columns, width, parts;
  llvm::SmallVector<Dot> dots;
  /// Those of the sweep's weighted sum, if it has that one and no partial sums.
  /// They are prefetched like the products' operands.
  mlir::Value values;

  // The block, as `cpu.block` describes it.
  mutable BlockOp blockOp;
  Expr batchPosition, blockRows, part = 0;
  Strip block{rows}, range{columns};
  std::optional<Place> following;
  Tile columnStates;
  mutable QueueOp queue;
  std::optional<int64_t> survey;
  /// *Siblings* are neighbours along the last batch axis that one task takes
  /// together, a tile of each in turn. Where their columns alternate in memory,
  /// as heads do in a [B,T,H,D] cache, that reads it in order.
  static constexpr int64_t siblingLimit = 32;
  Expr mostSiblings = 1;
  /// The number of the one whose code is being emitted.
  mutable Expr sibling = 0;

private:
  std::vector<AxisGroup> widths;
};

/// Calls `body` for each `cpu.block` that has a schedule, or each that has
/// none, with the emitter at the start of that schedule.
void forEachBlock(mlir::func::FuncOp function, bool isScheduled,
                  llvm::function_ref<void(Task &, Sweep &)> body);

/// A row length for scratch that keeps successive rows in different cache sets.
Expr paddedStride(const Expr &count);

} // namespace attn::cpu

#endif // ATTN_CPU_EMIT_SWEEP_H
