#include "Benchmark.h"

#include <algorithm>
#include <vector>

namespace attn::run {

Timing benchmark(llvm::function_ref<void()> call, double seconds) {
  constexpr size_t minCalls = 3, maxCalls = 10'000'000;
  for (Stopwatch warmUp; warmUp.getSeconds() < seconds / 10;)
    call();

  std::vector<double> times;
  Stopwatch total;
  while (times.size() < minCalls ||
         (times.size() < maxCalls && total.getSeconds() < seconds)) {
    Stopwatch one;
    call();
    times.push_back(one.getSeconds());
  }
  std::ranges::sort(times);
  return {times.front(), times[times.size() / 2], times.size()};
}

} // namespace attn::run
