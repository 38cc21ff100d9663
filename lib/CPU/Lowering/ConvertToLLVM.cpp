#include "CPU/Lowering/BF16.h"

#include "CPU/Passes.h"
#include "Codegen/ConvertToLLVM.h"

using namespace mlir;

namespace attn::cpu {

#define GEN_PASS_DEF_CONVERTTOLLVM
#include "CPU/Passes.h.inc"

BF16AsBitsConverter::BF16AsBitsConverter(MLIRContext *context)
    : LLVMTypeConverter(context) {
  // By now bf16 is only moved about. As a float, LLVM would widen and round
  // it to do that, through helpers that not every system's runtime has.
  addConversion([](Type type) -> std::optional<Type> {
    if (!isa<BFloat16Type, VectorType>(type) ||
        !getElementTypeOrSelf(type).isBF16())
      return std::nullopt;
    Type bits = IntegerType::get(type.getContext(), 16);
    auto vector = dyn_cast<VectorType>(type);
    return vector ? vector.clone(bits) : bits;
  });
}

LogicalResult convertToLLVM(ModuleOp module) {
  MLIRContext *context = module.getContext();
  BF16AsBitsConverter converter(context);
  LLVMConversionTarget target(*context);
  target.addLegalOp<ModuleOp>();
  return attn::convertToLLVM(module, converter, target,
                             RewritePatternSet(context));
}

namespace {

struct ConvertToLLVMPass : impl::ConvertToLLVMBase<ConvertToLLVMPass> {
  void runOnOperation() override {
    if (failed(convertToLLVM(getOperation())))
      signalPassFailure();
  }
};

} // namespace
} // namespace attn::cpu
