#ifndef ATTN_GPU_SCHEDULES_KERNELS_H
#define ATTN_GPU_SCHEDULES_KERNELS_H

#include "GPU/Sweep/Sweep.h"
#include "GPU/Sweep/TileList.h"

/// The ways to turn a loop or a sweep into launches.
namespace attn::gpu {

void lowerLoop(Emitter &b, kernel::LoopOp loop, const GPUTiles &tiles);

/// For sweeps without products: one with states, one that merges the states of
/// parts, and one with other effects.
void lowerReduction(const GridSweep &sweep);
void lowerMerge(const GridSweep &sweep);
void lowerVisit(const GridSweep &sweep);

/// All warps copy and compute, with one barrier to a step. Without states, a
/// task takes one tile and performs the sweep's effects on it.
void lowerInLockstep(const GridSweep &sweep, const TileList &list);

/// A warpgroup copies while the others compute, and all go from task to task.
void lowerWithProducer(const GridSweep &sweep, const TileList &list);

/// A warp sums one row of a task again, leaving out each excluded column
/// instead of giving it a weight of zero, and writes the results.
void redoRow(const GridSweep &sweep, const TileList &list,
             const BlockTask &task, const TileList::Walk &walk,
             const Expr &row);

/// One row's ordered dot with the 32 columns from `first`, one in each lane.
Expr redoOrderedDot(const GridSweep &sweep, size_t number, const Thread &row,
                    const Expr &first);

} // namespace attn::gpu

#endif // ATTN_GPU_SCHEDULES_KERNELS_H
