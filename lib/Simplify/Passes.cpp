#include "Simplify/Passes.h"

using namespace mlir;

namespace attn::graph {

#define GEN_PASS_DEF_INLINEPASS
#define GEN_PASS_DEF_CHECKMIXEDSUMSPASS
#define GEN_PASS_DEF_EXPANDMASKEDWEIGHTSPASS
#define GEN_PASS_DEF_SIMPLIFYPASS
#define GEN_PASS_DEF_ORDERCONTRACTIONSPASS
#include "Simplify/Passes.h.inc"

namespace {

bool failsOnAnyGraph(ModuleOp module,
                     function_ref<LogicalResult(GraphOp)> run) {
  return llvm::any_of(module.getOps<GraphOp>(),
                      [&](GraphOp graph) { return failed(run(graph)); });
}

struct InlinePass : impl::InlinePassBase<InlinePass> {
  void runOnOperation() override {
    if (failed(inlineCalls(getOperation())))
      signalPassFailure();
  }
};

struct CheckMixedSumsPass : impl::CheckMixedSumsPassBase<CheckMixedSumsPass> {
  void runOnOperation() override {
    if (failsOnAnyGraph(getOperation(), checkMixedSums))
      signalPassFailure();
  }
};

struct ExpandMaskedWeightsPass
    : impl::ExpandMaskedWeightsPassBase<ExpandMaskedWeightsPass> {
  void runOnOperation() override {
    if (failsOnAnyGraph(getOperation(), expandMaskedWeights))
      signalPassFailure();
  }
};

struct SimplifyPass : impl::SimplifyPassBase<SimplifyPass> {
  void runOnOperation() override {
    llvm::for_each(getOperation().getOps<GraphOp>(), simplify);
  }
};

struct OrderContractionsPass
    : impl::OrderContractionsPassBase<OrderContractionsPass> {
  void runOnOperation() override {
    if (failsOnAnyGraph(getOperation(), orderContractions))
      signalPassFailure();
  }
};

} // namespace
} // namespace attn::graph
