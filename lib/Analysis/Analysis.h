#ifndef ATTN_ANALYSIS_ANALYSIS_H
#define ATTN_ANALYSIS_ANALYSIS_H

#include "Analysis/Lengths.h"

namespace attn::graph {

/// How an operand of a contraction is softmax weights times something else.
struct Weighting {
  unsigned operand;
  mlir::OpResult weights;
  /// From the operand back to the weights: rearranges, dropouts and maps.
  llvm::SmallVector<mlir::Operation *> path;

  SoftmaxOp getSoftmax() const {
    return llvm::cast<SoftmaxOp>(weights.getOwner());
  }
};

bool dependsOn(mlir::Value value, mlir::Value source);

/// The tensors that `op` is linear in and takes each element of once.
llvm::SmallVector<mlir::Value> getLinearOperands(mlir::Operation *op);

/// Whether `op` is neither a contraction nor pointwise.
inline bool hasKernelOfItsOwn(mlir::Operation *op) {
  return llvm::isa<ScanOp, UpdateOp, ScatterOp>(op);
}

/// Facts about a graph's values that hold however it is compiled.
class Analysis {
public:
  explicit Analysis(GraphOp graph);
  /// Takes in an op that has been added to the graph.
  void add(mlir::Operation *op);

  /// A product with only lengths on either side, such as the scores.
  bool isVirtual(mlir::Value value) const { return get(value).isVirtual; }
  /// Whether `value` is computed pointwise from a virtual value, a softmax, or
  /// another sum that is quadratic.
  bool isMatrix(mlir::Value value) const { return get(value).isMatrix; }
  bool mayBeExcluded(mlir::Value value) const { return get(value).mayExclude; }
  /// Whether reading `value` may involve a subscript that is out of range.
  bool mayBeFaulty(mlir::Value value) const { return get(value).mayBeFaulty; }
  /// The ops that read a value, each once.
  llvm::ArrayRef<mlir::Operation *> getReaders(mlir::Value value) const {
    return get(value).readers;
  }

  /// The operands of a product that the labels of an axis come from.
  enum Side : uint8_t { Left = 1, Right = 2, Shared = 4 };
  using Sides = llvm::SmallVector<uint8_t>;
  /// For each axis of a tiled value.
  const Sides &getSides(mlir::Value value) const { return get(value).sides; }
  /// Whether `value` has an element for each one of a virtual value.
  bool isTiled(mlir::Value value) const { return !get(value).sides.empty(); }
  /// Axes of a tiled value that can be a sweep's columns: those that only one
  /// operand of its product has. They are taken from `among`, if that is given.
  /// Empty if there are none, or if the other operand has none of its own.
  llvm::SmallVector<int64_t>
  findColumns(mlir::Value value,
              std::optional<llvm::ArrayRef<int64_t>> among = {}) const;

  /// Whether storing `value` takes memory for every pair of two lengths.
  bool isQuadratic(mlir::Value value) const;

  std::optional<Weighting> findWeighting(const Contraction &contraction) const;

  /// The factors of an axis that was merged from several. A kernel that walks
  /// them separately need not divide to find them.
  llvm::SmallVector<SizeExpr> getFactors(mlir::Value value,
                                         unsigned axis) const {
    return get(value).factors[axis];
  }
  llvm::SmallVector<SizeExpr> getFactors(const IndexSpace &space,
                                         mlir::ValueRange operands,
                                         unsigned label) const;

  const Lengths lengths;

private:
  struct Facts {
    bool isVirtual = false, isMatrix = false, mayExclude = false,
         mayBeFaulty = false;
    /// A matrix that is made from a product that is used as scores.
    bool isScores = false;
    llvm::SmallVector<llvm::SmallVector<SizeExpr>> factors;
    Sides sides;
    llvm::SmallVector<mlir::Operation *> readers;
  };

  const Facts &get(mlir::Value value) const { return facts.at(value); }
  void describe(mlir::Value value);
  void describeContraction(const Contraction &contraction, Facts &its) const;
  void describePointwise(mlir::OpResult value, Facts &its) const;
  void findFactors(mlir::OpResult value, Facts &its) const;
  Sides inheritSides(mlir::OpResult value) const;

  llvm::DenseMap<mlir::Value, Facts> facts;
};

} // namespace attn::graph

#endif // ATTN_ANALYSIS_ANALYSIS_H
