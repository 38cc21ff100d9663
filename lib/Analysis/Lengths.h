#ifndef ATTN_ANALYSIS_LENGTHS_H
#define ATTN_ANALYSIS_LENGTHS_H

#include "Analysis/Contraction.h"

namespace attn::graph {

/// Tells a graph's lengths, which may be huge and change with every call, from
/// its features, such as head sizes and model widths. Unless the graph says,
/// this goes by how axes are used. A mistake costs time or memory only.
class Lengths {
public:
  explicit Lengths(GraphOp graph);

  /// The symbols that compiled code is specialised on: head sizes and the like.
  std::set<std::string> getFeatureSymbols() const;
  /// Whether a product goes on to be normalised, masked by position or summed
  /// against values.
  bool isUsedAsScores(mlir::Value product) const {
    return scores.contains(product);
  }
  /// Whether the axes that only one of two operands has are all lengths.
  bool spanResultOf(const Contraction &contraction) const;
  /// Whether `shape` has both the rows and the columns of some scores, or one
  /// length twice.
  bool arePairedIn(llvm::ArrayRef<SizeExpr> shape) const;
  /// Whether `size` grows with the rows or the columns of some scores.
  bool isLength(const SizeExpr &size) const;

private:
  void findNormalisedScores(GraphOp graph);
  void findSummedScores(llvm::ArrayRef<Contraction> contractions);
  void findMaskedLengths(GraphOp graph);
  void findFeatures(GraphOp graph, llvm::ArrayRef<Contraction> contractions);
  void takeListedFeatures(GraphOp graph);
  void findMergedFeatures(GraphOp graph);
  void findPairs(GraphOp graph, llvm::ArrayRef<Contraction> contractions);

  std::optional<std::set<std::string>> listedFeatures;
  /// The products that are used as scores, and the values on their way there.
  llvm::SetVector<mlir::Value> scores;
  /// These hold no constants, since two axes of 64 need not be related.
  Shape lengths, features, mergedFeatures;
  llvm::SmallVector<std::pair<SizeExpr, SizeExpr>, 0> pairs;
  std::set<std::string> lengthSymbols;
  /// Those that some input has other than as the size of its rows' vectors.
  std::set<std::string> outerSymbols;
};

} // namespace attn::graph

#endif // ATTN_ANALYSIS_LENGTHS_H
