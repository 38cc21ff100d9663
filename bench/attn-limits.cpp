// Prints, as JSON, how fast all cores together multiply-add and read memory.

#include "Runtime/Memory.h"

#include <algorithm>
#include <fmt/format.h>
#include <omp.h>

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

/// The shortest time that all threads take to run `work` side by side.
template <typename Work>
double timeBest(double seconds, Work work) {
  double best = 1e30;
  for (double stop = omp_get_wtime() + seconds; omp_get_wtime() < stop;) {
    double start = omp_get_wtime();
#pragma omp parallel
    work(omp_get_thread_num());
    best = std::min(best, omp_get_wtime() - start);
  }
  return best;
}

double measureFlops() {
  constexpr int steps = 2'000'000;
  double seconds = timeBest(1, [](int) {
    Vector a = Vector{} + 0.5F, b = Vector{} + 0.25F, sums[chains] = {};
    hide(a);
    hide(b);
    for (int step = 0; step < steps; ++step) {
#pragma GCC unroll 24
      for (Vector &sum : sums) {
        sum = sum * a + b;
        hide(sum);
      }
    }
  });
  return 2.0 * lanes * chains * steps * omp_get_max_threads() / seconds;
}

/// Prefetchers differ in how many streams they need to keep memory busy.
template <int Streams>
double measureReading(const Vector *data, int64_t vectorsPerThread) {
  constexpr int run = 4;
  int64_t length = vectorsPerThread / Streams / run * run;
  double seconds = timeBest(0.3, [&](int thread) {
    const Vector *mine = data + thread * vectorsPerThread;
    Vector sums[run] = {};
    for (int64_t i = 0; i < length; i += run)
      for (int stream = 0; stream < Streams; ++stream)
        for (int j = 0; j < run; ++j)
          sums[j] += mine[stream * length + i + j];
    Vector total = sums[0] + sums[1] + sums[2] + sums[3];
    hide(total);
  });
  return double{sizeof(Vector)} * length * Streams * omp_get_max_threads() /
         seconds;
}

double measureBandwidth() {
  constexpr int64_t bytes = int64_t{1} << 30; // Well beyond any cache.
  std::shared_ptr<void> memory = attn::allocate(bytes);
  auto *data = static_cast<Vector *>(memory.get());
  int64_t count = bytes / sizeof(Vector) / omp_get_max_threads();
  // Each thread touches its share first, which places it on that thread's node.
#pragma omp parallel
  std::fill_n(data + omp_get_thread_num() * count, count, Vector{} + 1);
  return std::max({measureReading<1>(data, count),
                   measureReading<2>(data, count),
                   measureReading<4>(data, count)});
}

} // namespace

int main() {
  fmt::print(R"({{"threads": {}, "flops": {:.4g}, "bandwidth": {:.4g}}})"
             "\n",
             omp_get_max_threads(), measureFlops(), measureBandwidth());
}
