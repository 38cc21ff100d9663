#ifndef ATTN_FUSION_INLINER_H
#define ATTN_FUSION_INLINER_H

#include "Fusion/KernelBuilder.h"

namespace attn::fusion {

class Fuser;

/// The scores that a softmax's weights come from, at some position.
struct WeightedPosition {
  /// Into the softmax's input.
  Indices indices;
  /// What the weight is multiplied by; its value is null if nothing.
  Element factor;
};

/// Gives the elements of a graph's tensors as scalar code in one kernel. It
/// looks through every pointwise op, back to stored values and to the virtual
/// contractions that become the sweep's producers.
class Inliner {
public:
  Inliner(Fuser &fuser, KernelBuilder &kernel)
      : kernel(kernel), b(kernel.b), fuser(fuser) {}

  /// For operands and epilogues, where there can be no producer.
  Element getElement(mlir::Value tensor, llvm::ArrayRef<Index> indices);
  /// For a sweep's body. `alsoVirtual` counts as virtual there.
  Element getInBody(mlir::Value tensor, llvm::ArrayRef<Index> indices,
                    mlir::Value alsoVirtual = {});
  /// Says that an element has been computed by this kernel.
  void define(mlir::Value tensor, llvm::ArrayRef<Index> indices,
              Element element);
  /// Computes an element of a pointwise op, even one that is to be stored.
  Element computeAnew(mlir::OpResult tensor, llvm::ArrayRef<Index> indices,
                      bool isInBody);
  /// Where a pointwise value may be present, whatever the scores.
  struct Support {
    Expr holds;
    /// Whether it is then sure to be present.
    bool isExact;
  };
  Support findSupport(mlir::OpResult tensor, llvm::ArrayRef<Index> indices);

  /// The value of an op's expression, whose indices range over the axes of
  /// `domain`. With a `unit`, that read of the expression gives 1.
  Element evaluate(mlir::Region &expression, mlir::Value domain,
                   llvm::ArrayRef<Index> indices, mlir::Value unit = {});
  /// For an expression that yields indices into `tensor`. `effects` takes their
  /// exclusion and faults.
  Indices evaluateSubscripts(mlir::Region &expression, mlir::Value domain,
                             llvm::ArrayRef<Index> indices, mlir::Value tensor,
                             Element &effects);

  /// Follows a weighting's path from its operand back to the softmax.
  WeightedPosition follow(const Weighting &weighting, Indices indices,
                          bool wantsFactor);

  /// The virtual values that became producers.
  llvm::ArrayRef<mlir::Value> getProducers() const { return producers; }

  KernelBuilder &kernel;
  Emitter &b;

  /// Whether `score` is -inf. A check goes by what is known without its dots.
  Expr isLowest(const Expr &score);

private:
  using Key = std::vector<const void *>;
  Key getKey(mlir::Value tensor, llvm::ArrayRef<Index> indices) const;
  Element lookUp(mlir::Value tensor, llvm::ArrayRef<Index> indices);
  Element compute(mlir::OpResult tensor, llvm::ArrayRef<Index> indices);

  Element multiply(graph::EinsumOp op, llvm::ArrayRef<Index> indices);
  Indices throughRearrange(graph::RearrangeOp op,
                           llvm::ArrayRef<Index> indices);
  Element mask(graph::MaskOp op, llvm::ArrayRef<Index> indices);
  Element pad(graph::PadOp op, llvm::ArrayRef<Index> indices);
  Element concat(graph::ConcatOp op, llvm::ArrayRef<Index> indices);
  Element readShifted(mlir::Value tensor, llvm::ArrayRef<Index> indices,
                      uint64_t axis, const SizeExpr &shift, const Expr &valid);

  // Kept.cpp
  Element load(mlir::Value tensor, llvm::ArrayRef<Index> indices);
  std::optional<unsigned> findAxisOfLanes(mlir::Value tensor,
                                          llvm::ArrayRef<Index> indices) const;
  Element makeUnknown(mlir::Value tensor);

  // Dropout.cpp
  Expr dropoutFactor(graph::DropoutOp op, llvm::ArrayRef<Index> indices);

  // Producers.cpp
  Element contract(const Contraction &contraction,
                   llvm::ArrayRef<Index> indices);
  std::optional<Element> produce(const Contraction &contraction,
                                 Indices labels);
  /// Whether `value` is made from a dot, or from a tiled value in memory.
  bool usesProduct(mlir::Value value) const;

  // Softmax.cpp
  /// A softmax's largest score and its total, over all inputs.
  struct Normalizer {
    Expr max, total;
  };
  Normalizer normalize(graph::SoftmaxOp op, llvm::ArrayRef<Index> kept);
  Element softmax(mlir::OpResult result, llvm::ArrayRef<Index> indices);
  Expr getShare(const Contraction &contraction, const Weighting &partial,
                Indices labels);

  friend class ExpressionInliner;
  Fuser &fuser;
  std::map<Key, Element> known;
  bool inBody = false;
  /// Whether only exclusion is wanted. Floats that would take a kernel or a
  /// product are then unknown.
  bool isProbe = false;
  mlir::Value extraVirtual;
  llvm::SmallVector<mlir::Value> producers;
  llvm::DenseSet<mlir::Value> storedProducts;
};

} // namespace attn::fusion

#endif // ATTN_FUSION_INLINER_H
