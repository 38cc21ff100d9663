#include "Codegen/ConvertToLLVM.h"
#include "CPU/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace attn::cpu {

#define GEN_PASS_DEF_CONVERTTOLLVM
#include "CPU/Passes.h.inc"

namespace {

struct ConvertToLLVMPass : impl::ConvertToLLVMBase<ConvertToLLVMPass> {
  void runOnOperation() override {
    LLVMTypeConverter converter(&getContext());
    // By now bf16 is only moved about. As a float, LLVM would widen and round
    // it to do that, through helpers that not every system's runtime has.
    converter.addConversion([](Type type) -> std::optional<Type> {
      if (!isa<BFloat16Type, VectorType>(type) ||
          !getElementTypeOrSelf(type).isBF16())
        return std::nullopt;
      Type bits = IntegerType::get(type.getContext(), 16);
      auto vector = dyn_cast<VectorType>(type);
      return vector ? vector.clone(bits) : bits;
    });
    LLVMConversionTarget target(getContext());
    target.addLegalOp<ModuleOp>();
    if (failed(convertToLLVM(getOperation(), converter, target,
                             RewritePatternSet(&getContext()))))
      signalPassFailure();
  }
};

} // namespace
} // namespace attn::cpu
