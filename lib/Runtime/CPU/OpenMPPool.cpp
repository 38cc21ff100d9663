#include "Runtime/CPU/DefaultPool.h"

#include <omp.h>

// What GCC makes of `#pragma omp parallel`. The other OpenMP libraries have it
// too, so the runtime links with the user's whichever compiler built it.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" void GOMP_parallel(void (*work)(void *), void *argument,
                              unsigned threads, unsigned flags);

namespace attn {

int countDefaultThreads() { return omp_get_max_threads(); }

void runOnDefaultPool(void (*work)(void *), void *argument, int threads) {
  GOMP_parallel(work, argument, threads, /*flags=*/0);
}

} // namespace attn
