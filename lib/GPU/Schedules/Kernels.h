#ifndef ATTN_GPU_SCHEDULES_KERNELS_H
#define ATTN_GPU_SCHEDULES_KERNELS_H

#include "GPU/Sweep/Parts.h"
#include "GPU/Sweep/Plan.h"

/// The ways to turn a loop or a sweep into launches.
namespace attn::gpu {

void lowerLoop(Emitter &b, kernel::LoopOp loop, const Tiles &tiles);

/// For sweeps without products: one with states, one that merges the states of
/// parts, and one with other effects.
void lowerReduction(const Sweep &sweep);
void lowerMerge(const Sweep &sweep);
void lowerVisit(const Sweep &sweep);

/// All warps copy and compute, with one barrier to a step. Without states, a
/// task takes one tile and performs the sweep's effects on it.
void lowerInLockstep(const Sweep &sweep, const Plan &plan);

/// A warpgroup copies while the others compute, and all go from task to task.
void lowerWithProducer(const Sweep &sweep, const Plan &plan);

/// A warp sums one row of a task again, leaving out each excluded column
/// instead of giving it a weight of zero, and writes the results.
void redoRow(const Sweep &sweep, const Plan &plan, const Task &task,
             const Plan::Walk &walk, const Expr &row);

} // namespace attn::gpu

#endif // ATTN_GPU_SCHEDULES_KERNELS_H
