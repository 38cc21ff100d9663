#ifndef ATTN_CPU_SCHEDULES_KERNELS_H
#define ATTN_CPU_SCHEDULES_KERNELS_H

#include "CPU/Schedules/Sweep.h"

namespace attn::cpu {

/// One function for each kind of kernel. Each emits launches in front of it.
void lowerAccumulatingSweep(Sweep &sweep);
void lowerMergingSweep(Sweep &sweep);
void lowerStoringSweep(Sweep &sweep);
void lowerSummingSweep(Sweep &sweep);
void lowerCheckingSweep(Sweep &sweep);
void lowerLoop(Emitter &b, kernel::LoopOp loop, const Tiles &tiles);

} // namespace attn::cpu

#endif // ATTN_CPU_SCHEDULES_KERNELS_H
