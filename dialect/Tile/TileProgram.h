#ifndef ATTN_TILE_TILEPROGRAM_H
#define ATTN_TILE_TILEPROGRAM_H

#include "Tile/TileOps.h"

namespace attn::tile {

/// One state of a walk, with all that the program says about it.
struct Reduction {
  bool isWide() const { return values || !width.empty(); }
  /// The role that it has an element for each of.
  kernel::Role getKeptRole() const {
    return isTransposed ? kernel::Role::Column : kernel::Role::Row;
  }

  double identity = 0;
  llvm::SmallVector<mlir::Value> width;
  bool isTransposed = false;
  /// Whether later steps read it.
  bool isPivot = false;
  mlir::Value result;

  // The update, `after = kind(before * rescale, term * values)`. A `tile.merge`
  // has only a `term`, which is one part's state.
  mlir::arith::AtomicRMWKind kind = mlir::arith::AtomicRMWKind::addf;
  mlir::Value before, after, rescale, term, values, where;
  /// Null unless it has `values`.
  mutable ContractOp contraction;
  /// Null unless a quick walk may ignore `where`.
  mutable RedoOp redo;

  /// The merge, `merged = f(own, other)`, which may read the pivots' too.
  mlir::Value own, other, merged;
};

/// One pass over the elements of a tile. Each needs a pivot of the one before.
struct Step {
  /// The results of `tile.stage` ops.
  llvm::SmallVector<mlir::Value, 2> stages;
  /// Those that take their terms or weights from this step.
  llvm::SmallVector<const Reduction *> reductions;
  /// What follows for each row from this step's pivots, and is needed later.
  llvm::SmallVector<mlir::Value> rowValues;
  /// The values that it takes from the spec's own equations.
  llvm::SmallVector<mlir::Value> inputs;
};

/// The operands of `tile.skip`.
struct Predicates {
  llvm::SmallVector<mlir::Value> getAll() const;

  /// Empty if every element is live.
  llvm::SmallVector<mlir::Value, 2> live;
  mlir::Value unfilled;
};

/// Stores after the walk that run along the same axes.
struct Output {
  /// Null for stores with no width.
  const Reduction *wide;
  kernel::Role role;
  /// For a task that had all of the columns, and for one that had a part.
  llvm::SmallVector<mlir::Operation *> ofWhole = {}, ofPart = {};
};

/// Whether a sweep has been through `attn-tile`.
bool isTiled(kernel::SweepOp sweep);
/// Reports a sweep that has not, or whose program breaks the rules of
/// `tile.walk`. Other ops pass.
mlir::LogicalResult checkIsTiled(mlir::Operation *op);
/// Also reports one whose columns have been split.
mlir::LogicalResult checkIsWhole(mlir::Operation *op);
/// Also reports one that sums over its rows.
mlir::LogicalResult checkSumsColumns(kernel::SweepOp sweep);

/// What every back end needs to know of a sweep's tile program.
struct TileProgram {
  explicit TileProgram(kernel::SweepOp sweep);
  TileProgram(const TileProgram &) = delete;
  TileProgram &operator=(const TileProgram &) = delete;

  /// The values behind `roots` that need no state and no staged tile.
  llvm::SmallVector<mlir::Value> findInputs(mlir::ValueRange roots) const;
  /// Those of all steps and effects.
  llvm::SmallVector<mlir::Value> getInputs() const;
  /// What `value` comes to in a tile where all predicates hold.
  mlir::Value getIfFull(mlir::Value value) const;
  bool sumsRows() const {
    return llvm::any_of(reductions, std::mem_fn(&Reduction::isTransposed));
  }

  kernel::AxisInfo axes;
  /// Null in a sweep that merges parts.
  mutable WalkOp walk;
  /// The contractions over a depth.
  llvm::SmallVector<ContractOp, 2> products;
  llvm::SmallVector<Reduction, 3> reductions;
  llvm::SmallVector<Step, 2> steps;
  /// The walk's stores, scatters and checks.
  llvm::SmallVector<mlir::Operation *> effects;
  Predicates predicates;
  /// Where an effect needs the products. Null for everywhere.
  mlir::Value needsProducts;
  /// Where a row needs the filled tiles after all. Null if none can.
  mlir::Value needsFills;
  llvm::SmallVector<Output, 2> outputs;
  /// Whether a task has all of the columns. Null if it always has.
  mlir::Value isWhole;

private:
  void addReduction(mlir::Operation *owner, unsigned number);
  void findSteps();
  void addStore(kernel::StoreOp store);

  /// The walk's values that come from a state or a staged tile.
  llvm::DenseSet<mlir::Value> derived;
};

} // namespace attn::tile

#endif // ATTN_TILE_TILEPROGRAM_H
