#ifndef ATTN_CPU_SCHEDULES_BLOCKWALKER_H
#define ATTN_CPU_SCHEDULES_BLOCKWALKER_H

#include "CPU/Schedules/PatchUpdate.h"

namespace attn::cpu {

/// Walks a block of up to `blockRows` rows through a range of columns, and runs
/// the stores of its rows' states.
void walkBlock(Task &task, const Sweep &sweep, const Strip &block,
               const Expr &blockRows, const Strip &range,
               const SharedSums &shared = {});

} // namespace attn::cpu

#endif // ATTN_CPU_SCHEDULES_BLOCKWALKER_H
