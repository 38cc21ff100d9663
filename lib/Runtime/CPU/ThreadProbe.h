#ifndef ATTN_RUNTIME_CPU_THREADPROBE_H
#define ATTN_RUNTIME_CPU_THREADPROBE_H

namespace attn {

/// How many more threads like OpenMP's could run at once, up to `wanted`. It
/// starts them to find out, and they are gone when it returns.
int countStartableThreads(int wanted);

} // namespace attn

#endif // ATTN_RUNTIME_CPU_THREADPROBE_H
