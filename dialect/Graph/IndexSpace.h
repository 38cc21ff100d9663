#ifndef ATTN_GRAPH_INDEXSPACE_H
#define ATTN_GRAPH_INDEXSPACE_H

#include "Graph/Sizes.h"

#include "mlir/IR/ValueRange.h"

namespace attn::graph {

/// The loops of an einsum or a rearrange, and how each tensor's indices are
/// made of them.
struct IndexSpace {
  struct Label {
    char name;
    SizeExpr size;
  };
  /// The labels that an axis merges, outermost first, as positions in
  /// `labels`. An axis with none has size 1.
  using Axis = llvm::SmallVector<unsigned, 2>;
  using Axes = llvm::SmallVector<Axis>;

  llvm::SmallVector<Label> labels;
  /// An einsum's operand may repeat a label, and its result may have a label
  /// that no operand has.
  llvm::SmallVector<Axes, 2> operands;
  Axes result;

  /// Reads a pattern such as "b(gr)qd,bgtd->b(gr)qt" and finds the size of
  /// each label. `...` becomes letters that the pattern does not use. With
  /// `broadcast`, an axis of size 1 stretches to the size of its label.
  static mlir::FailureOr<IndexSpace>
  resolve(mlir::Location loc, llvm::StringRef pattern,
          mlir::ValueRange operands, const NamedSizes &sizes, bool broadcast);

  /// The labels that the result lacks.
  llvm::SmallVector<unsigned> getSummedLabels() const;
  Shape getShape(const Axes &axes) const;
  /// The sizes of the labels that are not an axis of an operand.
  NamedSizes getNeededSizes() const;
  /// The pattern, with an explicit result and without `...`.
  std::string str() const;
};

/// The labels of all the axes, outermost first.
llvm::SmallVector<unsigned> labelsIn(const IndexSpace::Axes &axes);

/// Positions in `IndexSpace::labels`, as bits.
using LabelSet = uint64_t;
inline uint64_t bit(size_t position) { return uint64_t{1} << position; }
LabelSet collectLabels(const IndexSpace::Axes &axes);
bool repeatsLabel(const IndexSpace::Axes &axes);

} // namespace attn::graph

#endif // ATTN_GRAPH_INDEXSPACE_H
