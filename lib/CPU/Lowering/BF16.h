#ifndef ATTN_CPU_LOWERING_BF16_H
#define ATTN_CPU_LOWERING_BF16_H

#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/IR/BuiltinOps.h"

namespace attn::cpu {

/// Upstream's conversion of types, except that bf16 becomes i16.
struct BF16AsBitsConverter : mlir::LLVMTypeConverter {
  explicit BF16AsBitsConverter(mlir::MLIRContext *context);
};

/// Gives bf16 widenings and `cpu.pair_dot` the instructions that suit the
/// function's processor.
void expandBF16(mlir::Operation *function);

} // namespace attn::cpu

#endif // ATTN_CPU_LOWERING_BF16_H
