#ifndef ATTN_PLAN_PLAN_H
#define ATTN_PLAN_PLAN_H

#include "Plan/Reads.h"

namespace attn::plan {

/// Where a value is, between being computed and being read.
enum class Home {
  /// Nowhere: each kernel that reads it computes a tile of it at a time.
  Tile,
  /// In memory, one block of its rows at a time.
  Block,
  /// In memory, whole.
  Stored
};

/// What a plan needs to know of a processor.
struct Costs {
  static Costs ofCPU(int64_t cores = 2);
  static Costs ofGPU();
  /// Unless `rows` is 0, blocks have that many, and few batch indices.
  Costs withRows(int64_t rows) const {
    return rows > 0 ? Costs{flopsPerByte, rows << 10, rows, rows, rows} : *this;
  }

  /// The arithmetic that takes as long as moving one byte.
  int64_t flopsPerByte;
  /// What the blocks of one loop should take together.
  int64_t blockBytes;
  /// Fewer rows would starve a product, and more leave memory quadratic for
  /// longer.
  int64_t leastRows, mostRows;
  /// Deep products take as many rows as their depth, up to this.
  int64_t mostRowsIfDeep;
};

/// Decides, by cost, where each value of a graph lives.
class Plan {
public:
  /// `constants` has the sizes that are compiled for. Others count as large.
  Plan(graph::GraphOp graph, const SizeValues &constants, const Costs &costs);

  Home getHome(mlir::Value value) const;
  bool isInMemory(mlir::Value value) const {
    return get(value).isInMemory || get(value).isKept;
  }
  /// Whether several kernels each compute a product.
  bool isRepeated(mlir::Value value) const {
    return !isInMemory(value) && get(value).hasSeveralKernels;
  }
  /// The mask that all readers of a contraction see it through, or null. What
  /// that hides need not be computed.
  graph::MaskOp getMask(mlir::Value value) const {
    return llvm::cast_if_present<graph::MaskOp>(get(value).mask);
  }
  /// Why it has that home. Empty where there was no choice.
  const std::string &getReason(mlir::Value value) const {
    return get(value).reason;
  }

  /// The operand of a stored contraction to compute tile by tile and multiply
  /// into the other, if any.
  std::optional<unsigned>
  chooseWeights(const graph::Contraction &contraction) const;
  /// Whether a contraction without weights is a product of two matrices, and
  /// not a plain reduction.
  bool isMatrixProduct(const graph::Contraction &contraction) const;
  /// The columns of the sweep that stores a pointwise value. Empty if it makes
  /// no products.
  llvm::SmallVector<int64_t> findStoredColumns(mlir::Value value) const;
  /// Whether a check on a pointwise value needs the result of a sum. The sum's
  /// kernel cannot go on to compute that value, since checks run ahead.
  bool isCheckedBySums(mlir::Value value) const {
    return analysis.mayBeFaulty(value) && get(value).isDecidedBySums;
  }
  /// Stored values that cut a deep graph into shallow parts, in order.
  llvm::ArrayRef<mlir::Value> getMilestones() const { return milestones; }

  const graph::Analysis analysis;
  const Costs costs;

private:
  friend class UseFinder;

  struct Entry {
    bool isInMemory = false;
    std::string reason;

    // These describe an element, as computed from values in memory.
    /// Scalar ops in its code.
    int64_t terms = 1;
    /// The longest chain of ops back to the inputs and milestones.
    int64_t depth = 0;
    /// How many sweeps over matrices must come before it, one after another.
    int64_t level = 0;
    /// A few of the tensors of its own size that it reads.
    llvm::SmallSetVector<mlir::Value, 4> streams;
    bool readsSums = false, isDecidedBySums = false;

    /// Whether it is in memory for its readers' sake.
    bool isKept = false;
    bool hasSeveralKernels = false;
    mlir::Operation *mask = nullptr;
    // These change with what is kept.
    int64_t flops = 0;
    bool hasProducts = false, hasFill = false;
  };

  const Entry &get(mlir::Value value) const { return entries.at(value); }
  void describe(mlir::OpResult value, llvm::ArrayRef<Read> reads);
  void describePointwise(mlir::OpResult value, llvm::ArrayRef<Read> reads,
                         Entry &its) const;
  void describeProduct(const graph::Contraction &product, Entry &its) const;
  int64_t countPositions(const graph::Contraction &contraction,
                         llvm::ArrayRef<unsigned> labels) const;
  void estimateCost(mlir::OpResult value, llvm::ArrayRef<Read> reads);

  const SizeValues &constants;
  llvm::DenseMap<mlir::Value, Entry> entries;
  llvm::SmallVector<mlir::Value> milestones;
};

/// Goes back from the results, and gives a home in memory to each matrix whose
/// readers cannot take it tile by tile, or would pay too much for that.
void chooseHomesOfMatrices(graph::GraphOp graph, Plan &plan);

} // namespace attn::plan

#endif // ATTN_PLAN_PLAN_H
