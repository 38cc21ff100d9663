#include "CPU/Passes.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace attn::cpu {

#define GEN_PASS_DEF_CONVERTTOLLVM
#include "CPU/Passes.h.inc"

namespace {

/// LLVM promotes an array to registers, but not a count of elements.
void allocateAsOneArray(LLVM::AllocaOp op) {
  Value size = op.getArraySize();
  std::optional<int64_t> count = getConstantIntValue(size);
  if (!count || *count == 1)
    return;
  OpBuilder b(op);
  op.setElemType(LLVM::LLVMArrayType::get(op.getElemType(), *count));
  op.getArraySizeMutable().assign(
      LLVM::ConstantOp::create(b, op.getLoc(), size.getType(), 1));
}

/// Upstream's conversions, in one walk rather than one each.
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
    RewritePatternSet patterns(&getContext());
    populateSCFToControlFlowConversionPatterns(patterns);
    arith::populateArithToLLVMConversionPatterns(converter, patterns);
    cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
    populateFinalizeMemRefToLLVMConversionPatterns(converter, patterns);
    populateMathToLLVMConversionPatterns(converter, patterns,
                                         /*approximateLog1p=*/false);
    ub::populateUBToLLVMConversionPatterns(converter, patterns);
    populateVectorToLLVMConversionPatterns(converter, patterns);

    LLVMConversionTarget target(getContext());
    target.addLegalOp<ModuleOp>();
    ConversionConfig config;
    config.allowPatternRollback = false;
    if (failed(applyFullConversion(getOperation(), target, std::move(patterns),
                                   config)))
      return signalPassFailure();

    SmallVector<UnrealizedConversionCastOp> casts;
    getOperation().walk([&](Operation *op) {
      if (auto cast = dyn_cast<UnrealizedConversionCastOp>(op))
        casts.push_back(cast);
      if (auto stack = dyn_cast<LLVM::AllocaOp>(op))
        allocateAsOneArray(stack);
      // Strides may be negative, and prefetches may point anywhere.
      if (auto address = dyn_cast<LLVM::GEPOp>(op))
        address.setNoWrapFlags(LLVM::GEPNoWrapFlags::none);
    });
    reconcileUnrealizedCasts(casts);
  }
};

} // namespace
} // namespace attn::cpu
