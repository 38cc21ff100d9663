#ifndef ATTN_CPU_SCHEDULES_BLOCKSUMMER_H
#define ATTN_CPU_SCHEDULES_BLOCKSUMMER_H

#include "CPU/Schedules/ColumnSums.h"
#include "CPU/Schedules/Scatter.h"

namespace attn::cpu {

/// Walks all columns for one block of rows. It finishes the block's own sums,
/// adds to `columnSums`, which has an entry for each transposed accumulate in
/// order, and scatters into copy number `part`.
void sumBlock(Task &task, const Sweep &sweep, const Strip &block,
              const Expr &blockRows, llvm::ArrayRef<ColumnSums> columnSums,
              llvm::ArrayRef<Scatter> scatters, const Expr &part);

} // namespace attn::cpu

#endif // ATTN_CPU_SCHEDULES_BLOCKSUMMER_H
