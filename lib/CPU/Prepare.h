#ifndef ATTN_CPU_PREPARE_H
#define ATTN_CPU_PREPARE_H

#include "CPU/Schedules/Sweep.h"

namespace attn::cpu {

/// Rewrites a sweep's body to move work out of its innermost loops.
/// `values` are those of its one accumulate, if it has any.
void prepareBody(Sweep &sweep, mlir::Value values);

/// All that the predicates of a kernel's sums are made from.
llvm::DenseSet<mlir::Value> findPartsOfPredicates(const kernel::Axes &axes);

} // namespace attn::cpu

#endif // ATTN_CPU_PREPARE_H
