#ifndef ATTN_RUN_BENCHMARK_H
#define ATTN_RUN_BENCHMARK_H

#include "attn/Kernel.h"

#include <chrono>
#include <llvm/ADT/STLFunctionalExtras.h>

namespace attn::run {

class Stopwatch {
public:
  double getSeconds() const {
    return std::chrono::duration<double>(Clock::now() - start).count();
  }

private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start = Clock::now();
};

struct Timing {
  double bestSeconds, medianSeconds;
  size_t calls;
};

/// Warms up, then repeats `call` for about `seconds`.
Timing benchmark(llvm::function_ref<void()> call, double seconds);

/// The same with copies of the tensors on the kernel's GPU. Calls are queued in
/// bursts, as in a model, and each burst gives one time for its average call.
Timing benchmarkOnGPU(const Kernel &kernel, Arguments inputs, Arguments results,
                      double seconds);

} // namespace attn::run

#endif // ATTN_RUN_BENCHMARK_H
