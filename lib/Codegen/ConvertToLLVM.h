#ifndef ATTN_CODEGEN_CONVERTTOLLVM_H
#define ATTN_CODEGEN_CONVERTTOLLVM_H

#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"

namespace attn {

/// Applies `patterns` and upstream's conversions of arith, math, memref, scf
/// and vector ops, in one walk rather than one each.
mlir::LogicalResult convertToLLVM(mlir::Operation *root,
                                  mlir::LLVMTypeConverter &converter,
                                  const mlir::ConversionTarget &target,
                                  mlir::RewritePatternSet patterns);

} // namespace attn

#endif // ATTN_CODEGEN_CONVERTTOLLVM_H
