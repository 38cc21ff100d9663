#ifndef ATTN_RUN_BENCHMARK_H
#define ATTN_RUN_BENCHMARK_H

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

} // namespace attn::run

#endif // ATTN_RUN_BENCHMARK_H
