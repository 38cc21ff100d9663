#include "Simplify/Passes.h"

using namespace mlir;

namespace attn::graph {

#define GEN_PASS_DEF_INLINEPASS
#define GEN_PASS_DEF_SIMPLIFYPASS
#define GEN_PASS_DEF_ORDERCONTRACTIONSPASS
#include "Simplify/Passes.h.inc"

namespace {

struct InlinePass : impl::InlinePassBase<InlinePass> {
  void runOnOperation() override {
    if (failed(inlineCalls(getOperation())))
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
    for (GraphOp graph : getOperation().getOps<GraphOp>())
      if (failed(orderContractions(graph)))
        return signalPassFailure();
  }
};

} // namespace
} // namespace attn::graph
