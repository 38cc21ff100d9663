#ifndef ATTN_GPU_SWEEP_PARTS_H
#define ATTN_GPU_SWEEP_PARTS_H

#include "GPU/Sweep/Sweep.h"

namespace attn::gpu {

/// Into how many parts to cut a sweep's columns, so that `blocks` blocks for
/// each part fill the GPU. An index.
Expr countParts(const GridSweep &sweep, const Expr &blocks);

/// Gives a walk, whose tiles are chosen, its count of parts.
void askForParts(Form &form);

/// Emits `write` for the stores that follow the walk, or for those of its
/// states if the task had only a part.
void forEachOutput(
    const GridSweep &sweep,
    llvm::function_ref<void(const tile::Reduction *wide,
                            llvm::ArrayRef<mlir::Operation *> stores)>
        write);

} // namespace attn::gpu

#endif // ATTN_GPU_SWEEP_PARTS_H
