#ifndef ATTN_CPU_LOWERING_EXPANDBF16_H
#define ATTN_CPU_LOWERING_EXPANDBF16_H

#include "mlir/IR/Operation.h"

namespace attn::cpu {

/// Gives bf16 widenings and `cpu.pair_dot` the instructions that suit the
/// function's processor.
void expandBF16(mlir::Operation *function);

} // namespace attn::cpu

#endif // ATTN_CPU_LOWERING_EXPANDBF16_H
