#ifndef ATTN_FUSION_ANALYSIS_H
#define ATTN_FUSION_ANALYSIS_H

#include "Graph/GraphOps.h"

namespace attn::fusion {

/// An einsum or a reduce, seen the same way.
struct Contraction {
  /// Empty unless `value` sums or takes a maximum over something.
  static std::optional<Contraction> of(mlir::Value value);

  bool isIn(unsigned label, unsigned operand) const;
  /// The result's labels that only this one of two operands has.
  llvm::SmallVector<unsigned> getOwnLabels(unsigned operand) const;
  bool isPair() const { return operands.size() == 2; }

  mlir::Value result;
  llvm::SmallVector<mlir::Value, 2> operands;
  graph::IndexSpace space;
  llvm::SmallVector<unsigned> summed;
  graph::Reduction kind = graph::Reduction::Sum;
};

/// How an operand of a contraction is softmax weights times something else.
struct Weighting {
  unsigned operand;
  mlir::OpResult weights;
  /// From the operand back to the weights: rearranges, dropouts and maps.
  llvm::SmallVector<mlir::Operation *> path;

  graph::SoftmaxOp getSoftmax() const {
    return llvm::cast<graph::SoftmaxOp>(weights.getOwner());
  }
};

/// The read of a map that takes each element of a tensor exactly once.
bool isPermutation(graph::ExtractOp read);

/// Facts about a graph's values that decide what is fused and what is stored.
class Analysis {
public:
  explicit Analysis(graph::GraphOp graph);

  std::set<std::string> getFeatureSymbols() const;

  /// A contraction with no feature axis on either side, such as the scores. It
  /// is made tile by tile wherever it is needed.
  bool isVirtual(mlir::Value value) const { return get(value).isVirtual; }
  /// Whether `value` is computed pointwise from a virtual value or a softmax.
  bool isMatrix(mlir::Value value) const { return get(value).isMatrix; }
  bool mayBeExcluded(mlir::Value value) const { return get(value).mayExclude; }
  /// A pointwise value that is cheaper to store than to compute at each use.
  bool isWorthStoring(mlir::Value value) const { return get(value).isStored; }
  /// The ops that read a value, each once.
  llvm::ArrayRef<mlir::Operation *> getReaders(mlir::Value value) const {
    return get(value).readers;
  }

  bool dependsOn(mlir::Value value, mlir::Value source) const;
  std::optional<Weighting> findWeighting(const Contraction &contraction) const;

  /// The factors of an axis that was merged from several. A kernel that walks
  /// them separately need not divide to find them.
  llvm::SmallVector<Size> getFactors(mlir::Value value, unsigned axis) const {
    return get(value).factors[axis];
  }
  llvm::SmallVector<Size> getFactors(const graph::IndexSpace &space,
                                     mlir::ValueRange operands,
                                     unsigned label) const;

private:
  struct Facts {
    bool isVirtual = false, isMatrix = false, mayExclude = false,
         isStored = false;
    /// Scalar ops to compute one element from stored values.
    int64_t cost = 1;
    llvm::SmallVector<llvm::SmallVector<Size>> factors;
    llvm::SmallVector<mlir::Operation *> readers;
  };

  const Facts &get(mlir::Value value) const { return facts.at(value); }
  void findFeatures(graph::GraphOp graph);
  void describe(mlir::Value value);
  void findFactors(mlir::Value value, Facts &its) const;
  bool pairsLengths(llvm::ArrayRef<Size> shape) const;

  llvm::DenseMap<mlir::Value, Facts> facts;
  llvm::SmallVector<Size> features;
  /// The symbols of axes that are masked, scanned or normalised over.
  std::set<std::string> lengthSymbols;
  /// The innermost row and column size of each virtual value.
  llvm::SmallVector<std::pair<Size, Size>> virtualPairs;
};

} // namespace attn::fusion

#endif // ATTN_FUSION_ANALYSIS_H
