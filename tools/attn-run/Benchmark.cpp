#include "Benchmark.h"

#include "Runtime/GPU/DeviceMemory.h"

#include <algorithm>
#include <vector>

namespace attn::run {

/// `measure` gives the seconds of one sample.
static Timing sample(llvm::function_ref<double()> measure, double seconds) {
  constexpr size_t minSamples = 3, maxSamples = 10'000'000;
  for (Stopwatch warmUp; warmUp.getSeconds() < seconds / 10;)
    measure();

  std::vector<double> times;
  Stopwatch total;
  while (times.size() < minSamples ||
         (times.size() < maxSamples && total.getSeconds() < seconds))
    times.push_back(measure());
  std::ranges::sort(times);
  return {times.front(), times[times.size() / 2], times.size()};
}

Timing benchmark(llvm::function_ref<void()> call, double seconds) {
  return sample(
      [&] {
        Stopwatch one;
        call();
        return one.getSeconds();
      },
      seconds);
}

Timing benchmarkOnGPU(const Kernel &kernel, Arguments inputs, Arguments results,
                      double seconds) {
  TensorList host;
  orderArguments(kernel.signature(), inputs, results, host);
  Staging staging(kernel.gpu(), kernel.signature(), host, nullptr);
  std::vector<Argument> copies;
  for (const Tensor *tensor : staging.getTensors())
    copies.emplace_back(*tensor);
  auto call = [&, all = std::span(copies)] {
    kernel.run(all.first(inputs.size()), all.subspan(inputs.size()));
  };
  auto timeBurst = [&](int64_t calls) {
    // The GPU is busy with this one while the first to be timed is queued.
    call();
    auto burst = [&] {
      for (int64_t i = 0; i < calls; ++i)
        call();
    };
    return kernel.gpu().device->time(burst, nullptr) /
           static_cast<double>(calls);
  };

  constexpr double burstSeconds = 5e-3, maxBurst = 200;
  auto calls = static_cast<int64_t>(
      std::clamp(burstSeconds / timeBurst(1), 1.0, maxBurst));
  Timing timing = sample([&] { return timeBurst(calls); }, seconds);
  kernel.wait();
  timing.calls *= calls;
  return timing;
}

} // namespace attn::run
