#include "Runtime/CPU/DefaultPool.h"

// libgomp's interface, so that any compiler can build this. The other OpenMP
// libraries have it too, and a program that loads one first shares its threads.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
void GOMP_parallel(void (*work)(void *), void *argument, unsigned threads,
                   unsigned flags);
int omp_get_max_threads();
int omp_get_num_places();
int omp_get_place_num_procs(int place);
void omp_get_place_proc_ids(int place, int *ids);
}
// NOLINTEND(readability-identifier-naming)

namespace attn {

int countDefaultThreads() { return omp_get_max_threads(); }

std::vector<int> listPinnedCores() {
  std::vector<int> cores;
  for (int place = 0; place < omp_get_num_places(); ++place) {
    std::size_t known = cores.size();
    cores.resize(known + omp_get_place_num_procs(place));
    omp_get_place_proc_ids(place, cores.data() + known);
  }
  return cores;
}

void runOnDefaultPool(void (*work)(void *), void *argument, int threads) {
  GOMP_parallel(work, argument, threads, /*flags=*/0);
}

} // namespace attn
