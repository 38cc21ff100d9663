// Prints, as JSON, how fast all cores together multiply-add and read memory.
//
//   attn-limits [SECONDS [BYTES]]
//
// Each timing repeats for SECONDS. The BYTES are allocated as a tensor is, and
// read again and again, so a few come from a cache.

#include "Runtime/CPU/DefaultPool.h"
#include "Runtime/Memory.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <fmt/format.h>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int omp_get_thread_num();

namespace {

// Enough independent chains to fill every FMA pipe, and few enough to stay in
// registers.
#if defined(__AVX512F__)
constexpr int lanes = 16, chains = 24;
#elif defined(__AVX__)
constexpr int lanes = 8, chains = 12;
#elif defined(__aarch64__)
constexpr int lanes = 4, chains = 24;
#else
constexpr int lanes = 4, chains = 12;
#endif

using Vector = float __attribute__((vector_size(lanes * sizeof(float))));

/// Makes the optimizer forget what it knows of `value`, and keep computing it.
void hide(Vector &value) {
#ifdef __aarch64__
  asm volatile("" : "+w"(value));
#else
  asm volatile("" : "+v"(value));
#endif
}

template <typename Work>
void runOnAllThreads(Work &&work) {
  auto call = [](void *any) {
    (*static_cast<std::remove_reference_t<Work> *>(any))(omp_get_thread_num());
  };
  attn::runOnDefaultPool(call, &work, attn::countDefaultThreads());
}

double getSeconds() {
  auto now = std::chrono::steady_clock::now();
  return std::chrono::duration<double>(now.time_since_epoch()).count();
}

/// The shortest time that all threads take to run `work` side by side.
template <typename Work>
double timeBest(double seconds, Work work) {
  double best = 1e30;
  double stop = getSeconds() + seconds;
  for (int round = 0; round < 3 || getSeconds() < stop; ++round) {
    double start = getSeconds();
    runOnAllThreads(work);
    best = std::min(best, getSeconds() - start);
  }
  return best;
}

/// The flops a second of `multiplyAdd`, which adds `products` to each lane.
template <typename MultiplyAdd>
double measureFlops(double duration, int products, MultiplyAdd multiplyAdd) {
  constexpr int steps = 500'000;
  double seconds = timeBest(duration, [&](int) {
    Vector a = Vector{} + 0.5F, b = Vector{} + 0.25F, sums[chains] = {};
    hide(a);
    hide(b);
    for (int step = 0; step < steps; ++step) {
#pragma GCC unroll 24
      for (Vector &sum : sums) {
        multiplyAdd(sum, a, b);
        hide(sum);
      }
    }
  });
  return 2.0 * products * lanes * chains * steps * attn::countDefaultThreads() /
         seconds;
}

double measureF32(double duration) {
  return measureFlops(
      duration, 1, [](Vector &sum, Vector a, Vector b) { sum = sum * a + b; });
}

/// Zero on a processor without AVX-512's dot products.
double measureBF16([[maybe_unused]] double duration) {
#ifdef __AVX512BF16__
  return measureFlops(duration, 2, [](Vector &sum, Vector a, Vector b) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  });
#else
  return 0;
#endif
}

/// Prefetchers differ in how many streams they need to keep memory busy.
template <int Streams>
double measureReading(double duration, const Vector *data,
                      int64_t vectorsPerThread) {
  constexpr int run = 4;
  int64_t length = vectorsPerThread / Streams / run * run;
  // A short read is repeated, or waking the threads would count.
  int64_t passes = 1 + (1 << 16) / vectorsPerThread;
  double seconds = timeBest(duration, [&](int thread) {
    const Vector *mine = data + thread * vectorsPerThread;
    Vector sums[run] = {};
    for (int64_t pass = 0; pass < passes; ++pass)
      for (int64_t i = 0; i < length; i += run)
        for (int stream = 0; stream < Streams; ++stream)
          for (int j = 0; j < run; ++j)
            sums[j] += mine[stream * length + i + j];
    Vector total = sums[0] + sums[1] + sums[2] + sums[3];
    hide(total);
  });
  return double{sizeof(Vector)} * length * Streams * passes *
         attn::countDefaultThreads() / seconds;
}

double measureBandwidth(double duration, int64_t bytes) {
  bytes = std::max(bytes, int64_t{4096} * attn::countDefaultThreads());
  std::shared_ptr<void> memory = attn::allocate(bytes);
  auto *data = static_cast<Vector *>(memory.get());
  int64_t count = bytes / sizeof(Vector) / attn::countDefaultThreads();
  // Each thread touches its share first, which places it on that thread's node.
  runOnAllThreads([&](int thread) {
    std::fill_n(data + thread * count, count, Vector{} + 1);
  });
  return std::max({measureReading<1>(duration / 3, data, count),
                   measureReading<2>(duration / 3, data, count),
                   measureReading<4>(duration / 3, data, count)});
}

} // namespace

int main(int argc, char **argv) {
  double seconds = argc > 1 ? std::strtod(argv[1], nullptr) : 1;
  // By default, well beyond any cache.
  int64_t bytes = argc > 2 ? std::strtoll(argv[2], nullptr, 10) : 1 << 30;
  double f32 = measureF32(seconds / 2);
  // bf16 can always be computed in f32.
  double bf16 = std::max(f32, measureBF16(seconds / 2));
  fmt::print(R"({{"threads": {}, "flops": {{"f32": {:.4g}, "bf16": {:.4g}}}, )"
             R"("bandwidth": {:.4g}}})"
             "\n",
             attn::countDefaultThreads(), f32, bf16,
             measureBandwidth(seconds, bytes));
}
