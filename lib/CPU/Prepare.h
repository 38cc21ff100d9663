#ifndef ATTN_CPU_PREPARE_H
#define ATTN_CPU_PREPARE_H

#include "CPU/Schedules/Sweep.h"

namespace attn::cpu {

/// Rewrites a sweep's body to move work out of its innermost loops.
void prepareBody(Sweep &sweep);

} // namespace attn::cpu

#endif // ATTN_CPU_PREPARE_H
