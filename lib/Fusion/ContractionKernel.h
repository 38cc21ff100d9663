#ifndef ATTN_FUSION_CONTRACTIONKERNEL_H
#define ATTN_FUSION_CONTRACTIONKERNEL_H

#include "Fusion/Fuser.h"

namespace attn::fusion {

/// Builds the sweep of one contraction.
class ContractionKernel {
public:
  ContractionKernel(Fuser &fuser, Inliner &inliner,
                    const Contraction &contraction, const Destination &to)
      : fuser(fuser), analysis(fuser.analysis), inliner(inliner),
        kernel(inliner.kernel), b(inliner.b), contraction(contraction),
        space(contraction.space), to(to), labels(space.labels.size()) {}

  void build();

private:
  /// A virtual value on its way to a result has to be a producer.
  bool isAnchorOfItsOwn() const {
    return !to.path.empty() && fuser.mayProduce(contraction.result);
  }
  bool mustBeDot() const;

  void addAxes(llvm::function_ref<Role(unsigned)> roleOf,
               bool withColumns = true);
  kernel::AxisInfo::Set outerAxes() const {
    return kernel.axes.of(Role::Batch) | kernel.axes.of(Role::Row);
  }
  Indices indicesOf(unsigned operand) const {
    return KernelBuilder::select(space.operands[operand], labels);
  }
  Indices getDestinationIndices();
  void storeResult(const Expr &value);

  bool skipUnread(Element &term);

  void buildProduct();
  void buildPlainReduction();
  void buildWeightedSum(unsigned weights);
  void shareTotal(unsigned weights, const Expr &total);
  // Softmax.cpp
  bool buildSoftmaxSum(const Weighting &found, const Element &value);

  Fuser &fuser;
  const Analysis &analysis;
  Inliner &inliner;
  KernelBuilder &kernel;
  Emitter &b;
  const Contraction &contraction;
  const graph::IndexSpace &space;
  const Destination &to;
  Indices labels;
  std::optional<Weighting> weighting;
};

} // namespace attn::fusion

#endif // ATTN_FUSION_CONTRACTIONKERNEL_H
