// How each kind of kernel is cut into tasks.

#ifndef ATTN_CPU_BLOCKS_KERNELS_H
#define ATTN_CPU_BLOCKS_KERNELS_H

#include "CPU/Emit/Sweep.h"

namespace attn::cpu {

/// The f32 elements that a row's packed operands and sums take.
Expr floatsPerRow(const Sweep &sweep);
/// How many panels the cache holds, at so many elements for each row.
Expr cachedPanels(const Tiles &tiles, const Expr &floats);

/// For a walk that sums over its rows, or scatters.
void shareSummingSweep(Sweep &sweep);
void lowerLoop(Emitter &b, kernel::LoopOp loop, const Tiles &tiles);

} // namespace attn::cpu

#endif // ATTN_CPU_BLOCKS_KERNELS_H
