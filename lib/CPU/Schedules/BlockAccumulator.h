#ifndef ATTN_CPU_SCHEDULES_BLOCKACCUMULATOR_H
#define ATTN_CPU_SCHEDULES_BLOCKACCUMULATOR_H

#include "CPU/Schedules/Sweep.h"

namespace attn::cpu {

/// Accumulates a block of up to `blockRows` rows over a range of columns, by
/// online softmax or as a plain sum or maximum.
///
/// With `finishes`, the range is all of the columns and results are stored.
/// Otherwise it is one chunk, and partial states are left in `memory`. Each
/// sibling has its states `siblingFloats` after those of the one before.
void accumulateBlock(Task &task, const Sweep &sweep,
                     kernel::AccumulateOp consumer, const Strip &block,
                     const Expr &blockRows, const Strip &range,
                     const Tile &memory, const Expr &siblingFloats,
                     const Expr &finishes);

} // namespace attn::cpu

#endif // ATTN_CPU_SCHEDULES_BLOCKACCUMULATOR_H
