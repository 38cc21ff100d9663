#ifndef ATTN_RUNTIME_CPU_EXECUTOR_H
#define ATTN_RUNTIME_CPU_EXECUTOR_H

#include "Runtime/Executable.h"
#include "attn/Resources.h"

namespace attn {

/// Runs `executable` on the `sizes` and `tensors` of `call`, supplying the
/// rest. Zero `threads` takes OpenMP's default. Throws if a check fails.
void execute(const Executable &executable, attn_call call, int threads,
             const Resources &resources = {}, bool updatesInPlace = false);

/// The `workers` of such a call.
int countWorkers(int threads, const ThreadPool *pool);

/// Gives `threads`, or throws if it is out of range.
int checkThreadCount(int threads, int least);

} // namespace attn

#endif // ATTN_RUNTIME_CPU_EXECUTOR_H
