#include "Autodiff/Passes.h"

#include "Simplify/Passes.h"

using namespace mlir;

namespace attn::autodiff {

#define GEN_PASS_DEF_GRADIENT
#define GEN_PASS_DEF_TANGENT
#include "Autodiff/Passes.h.inc"

static bool deriveEntry(ModuleOp module, Derivative kind,
                        ArrayRef<std::string> wrt, ArrayRef<std::string> of) {
  return succeeded(graph::inlineCalls(module)) &&
         succeeded(derive(graph::getEntry(module), kind, wrt, of));
}

namespace {

struct GradientPass : impl::GradientBase<GradientPass> {
  using Base::Base;

  void runOnOperation() override {
    if (!deriveEntry(getOperation(), part, wrt, of))
      signalPassFailure();
  }
};

struct TangentPass : impl::TangentBase<TangentPass> {
  using Base::Base;

  void runOnOperation() override {
    if (!deriveEntry(getOperation(), Derivative::Tangent, wrt, of))
      signalPassFailure();
  }
};

} // namespace
} // namespace attn::autodiff
