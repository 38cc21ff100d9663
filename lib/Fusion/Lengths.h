#ifndef ATTN_FUSION_LENGTHS_H
#define ATTN_FUSION_LENGTHS_H

#include "Fusion/Contraction.h"

namespace attn::fusion {

/// Tells a graph's lengths, which may be huge and change with every call, from
/// its features, such as head sizes and model widths. Unless the graph says,
/// this goes by how axes are used. A mistake costs time or memory only.
class Lengths {
public:
  explicit Lengths(graph::GraphOp graph);

  /// The symbols that compiled code is specialised on: head sizes and the like.
  std::set<std::string> getFeatureSymbols() const;
  /// Whether a product goes on to be normalised, masked by position or summed
  /// against values.
  bool isUsedAsScores(mlir::Value product) const {
    return scores.contains(product);
  }
  /// Whether the axes that only one of two operands has are all lengths.
  bool spanResultOf(const Contraction &contraction) const;
  /// Whether `shape` has both the rows and the columns of some scores.
  bool arePairedIn(llvm::ArrayRef<SizeExpr> shape) const;

private:
  void findNormalisedScores(graph::GraphOp graph,
                            llvm::ArrayRef<Contraction> contractions);
  void findSummedScores(llvm::ArrayRef<Contraction> contractions);
  void findMaskedLengths(graph::GraphOp graph);
  void findFeatures(llvm::ArrayRef<Contraction> contractions);
  void takeListedFeatures(graph::GraphOp graph);
  void findMergedFeatures(graph::GraphOp graph);
  void findPairs(graph::GraphOp graph,
                 llvm::ArrayRef<Contraction> contractions);

  std::optional<std::set<std::string>> listedFeatures;
  /// The products that are used as scores, and the values on their way there.
  llvm::SetVector<mlir::Value> scores;
  /// These hold no constants, since two axes of 64 need not be related.
  graph::Shape lengths, features, mergedFeatures;
  llvm::SmallVector<std::pair<SizeExpr, SizeExpr>, 0> pairs;
};

} // namespace attn::fusion

#endif // ATTN_FUSION_LENGTHS_H
