#ifndef ATTN_TILING_LINALG_KERNELS_H
#define ATTN_TILING_LINALG_KERNELS_H

#include "Codegen/Evaluator.h"

namespace attn::tiling {

/// Runs `body` at each index of `extents`, in an `scf.forall` unless the points
/// must come in order.
void forEachTask(Emitter &b, llvm::ArrayRef<Expr> extents, bool inOrder,
                 llvm::function_ref<void(llvm::ArrayRef<Expr>)> body);

/// The sweep must have a walk, with no parts and no transposed state.
void emitSweep(Emitter &b, kernel::SweepOp sweep, int64_t tileRows,
               int64_t tileColumns);

} // namespace attn::tiling

#endif // ATTN_TILING_LINALG_KERNELS_H
