#ifndef ATTN_SIMPLIFY_PAIRER_H
#define ATTN_SIMPLIFY_PAIRER_H

#include "Simplify/Refusal.h"

namespace attn::graph {

/// Positions among the operands, as bits.
using OperandSet = uint64_t;

/// An einsum that need not be in the graph.
struct LooseEinsum {
  IndexSpace space;
  llvm::SmallVector<mlir::Value> operands;
  /// The operands that may have excluded elements.
  OperandSet excludable = 0;
};

/// Finds the cheapest way to pair up the operands of a product, and builds it.
class Pairer {
public:
  /// Trying every split takes 3^n steps; more operands keep their order.
  static constexpr size_t maxReordered = 8;

  /// `extents` has a likely size for each label. `ops` builds the steps.
  Pairer(const LooseEinsum &product, llvm::SmallVector<double> extents,
         GraphBuilder ops);

  /// Whether the plan is more than the product itself.
  bool hasSeveralSteps() const;
  /// Whether one step of the plan loops over all the operands' labels in `set`.
  bool loopsOver(LabelSet set) {
    return loopsOver(set & getLabels(allOperands), allOperands);
  }
  mlir::Value build();

private:
  struct Pairing {
    double cost;
    /// One side of the last multiplication.
    OperandSet left;
  };
  struct Factor {
    mlir::Value tensor;
    IndexSpace::Axes axes;
    bool isExcludable;
    /// If it is a sum that may have no terms, how many each element has.
    mlir::Value counts = {};
    IndexSpace::Axes countAxes = {};
  };

  LabelSet getLabels(OperandSet operands) const;
  LabelSet getKeptLabels(OperandSet operands) const;
  LabelSet getLoops(OperandSet operands, OperandSet left) const;
  double countPoints(LabelSet set) const;
  Pairing plan(OperandSet operands);
  bool loopsOver(LabelSet set, OperandSet operands);

  Factor multiply(llvm::ArrayRef<Factor> factors, const IndexSpace::Axes &axes);
  Factor multiplyEarly(llvm::ArrayRef<Factor> factors,
                       const IndexSpace::Axes &axes);
  Factor map(const Factor &like, const Formula &element);
  Factor findPresent(const Factor &factor, LabelSet summed);
  void hideEmptySums(Factor &sums, Factor &other, bool isLast);
  Factor buildPair(OperandSet operands, const IndexSpace::Axes &axes);
  Factor buildPart(OperandSet operands);

  const LooseEinsum &product;
  llvm::SmallVector<IndexSpace::Label> labels;
  llvm::SmallVector<double> extents;
  llvm::SmallVector<LabelSet> operandLabels;
  LabelSet resultLabels;
  OperandSet allOperands;
  std::map<OperandSet, Pairing> plans;
  GraphBuilder ops;
};

} // namespace attn::graph

#endif // ATTN_SIMPLIFY_PAIRER_H
