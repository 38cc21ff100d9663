#ifndef ATTN_CPU_PREPARE_H
#define ATTN_CPU_PREPARE_H

#include "CPU/Sweep.h"

namespace attn::cpu {

/// Rewrites a sweep's body to move work out of its innermost loops.
void prepareBody(Sweep &sweep, kernel::AccumulateOp consumer);

} // namespace attn::cpu

#endif // ATTN_CPU_PREPARE_H
