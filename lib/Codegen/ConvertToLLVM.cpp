#include "Codegen/ConvertToLLVM.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace attn {

/// LLVM promotes an array to registers, but not a count of elements.
static void allocateAsOneArray(LLVM::AllocaOp op) {
  Value size = op.getArraySize();
  std::optional<int64_t> count = getConstantIntValue(size);
  if (!count || *count == 1)
    return;
  OpBuilder b(op);
  op.setElemType(LLVM::LLVMArrayType::get(op.getElemType(), *count));
  op.getArraySizeMutable().assign(
      LLVM::ConstantOp::create(b, op.getLoc(), size.getType(), 1));
}

LogicalResult convertToLLVM(Operation *root, LLVMTypeConverter &converter,
                            const ConversionTarget &target,
                            RewritePatternSet patterns) {
  populateSCFToControlFlowConversionPatterns(patterns);
  arith::populateArithToLLVMConversionPatterns(converter, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  populateFinalizeMemRefToLLVMConversionPatterns(converter, patterns);
  populateMathToLLVMConversionPatterns(converter, patterns,
                                       /*approximateLog1p=*/false);
  ub::populateUBToLLVMConversionPatterns(converter, patterns);
  populateVectorToLLVMConversionPatterns(converter, patterns);

  ConversionConfig config;
  config.allowPatternRollback = false;
  if (failed(applyFullConversion(root, target, std::move(patterns), config)))
    return failure();

  SmallVector<UnrealizedConversionCastOp> casts;
  root->walk([&](Operation *op) {
    if (auto cast = dyn_cast<UnrealizedConversionCastOp>(op))
      casts.push_back(cast);
    if (auto stack = dyn_cast<LLVM::AllocaOp>(op))
      allocateAsOneArray(stack);
    // Strides may be negative, and prefetches may point anywhere.
    if (auto address = dyn_cast<LLVM::GEPOp>(op))
      address.setNoWrapFlags(LLVM::GEPNoWrapFlags::none);
  });
  reconcileUnrealizedCasts(casts);
  return success();
}

} // namespace attn
