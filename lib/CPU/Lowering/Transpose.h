#ifndef ATTN_CPU_LOWERING_TRANSPOSE_H
#define ATTN_CPU_LOWERING_TRANSPOSE_H

#include "Codegen/Emitter.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace attn::cpu {

/// Emits `op` as shuffles of `lanes` rows by four columns at a time. The
/// input's sizes must be multiples of those.
void vectorizeTranspose(Emitter &b, mlir::linalg::TransposeOp op,
                        int64_t lanes);

} // namespace attn::cpu

#endif // ATTN_CPU_LOWERING_TRANSPOSE_H
