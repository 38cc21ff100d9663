#include "Simplify/Passes.h"

using namespace mlir;

namespace attn::graph {

#define GEN_PASS_DEF_INLINEPASS
#define GEN_PASS_DEF_CHECKMIXEDSUMSPASS
#define GEN_PASS_DEF_EXPANDMASKEDWEIGHTSPASS
#define GEN_PASS_DEF_SIMPLIFYPASS
#define GEN_PASS_DEF_ORDERCONTRACTIONSPASS
#define GEN_PASS_DEF_CONTRACTTABLESPASS
#define GEN_PASS_DEF_JOINSUMSPASS
#include "Simplify/Passes.h.inc"

namespace {

/// Stops at the first graph that `rewrite` fails on.
template <typename Base, LogicalResult (*rewrite)(GraphOp)>
struct GraphPass : Base {
  void runOnOperation() override {
    for (GraphOp graph : this->getOperation().template getOps<GraphOp>())
      if (failed(rewrite(graph)))
        return this->signalPassFailure();
  }
};

struct InlinePass : impl::InlinePassBase<InlinePass> {
  void runOnOperation() override {
    if (failed(inlineCalls(getOperation())))
      signalPassFailure();
  }
};

struct CheckMixedSumsPass
    : GraphPass<impl::CheckMixedSumsPassBase<CheckMixedSumsPass>,
                checkMixedSums> {};

struct ExpandMaskedWeightsPass
    : GraphPass<impl::ExpandMaskedWeightsPassBase<ExpandMaskedWeightsPass>,
                expandMaskedWeights> {};

struct SimplifyPass : impl::SimplifyPassBase<SimplifyPass> {
  void runOnOperation() override {
    llvm::for_each(getOperation().getOps<GraphOp>(), simplify);
  }
};

struct OrderContractionsPass
    : GraphPass<impl::OrderContractionsPassBase<OrderContractionsPass>,
                orderContractions> {};

struct ContractTablesPass
    : GraphPass<impl::ContractTablesPassBase<ContractTablesPass>,
                contractTables> {};

struct JoinSumsPass
    : GraphPass<impl::JoinSumsPassBase<JoinSumsPass>, joinSums> {};

} // namespace
} // namespace attn::graph
