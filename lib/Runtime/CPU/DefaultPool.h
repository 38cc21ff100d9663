// The threads of a call that brings none: OpenMP's, or without it our own.

#ifndef ATTN_RUNTIME_CPU_DEFAULTPOOL_H
#define ATTN_RUNTIME_CPU_DEFAULTPOOL_H

#include <sched.h>
#include <vector>

namespace attn {

int countDefaultThreads();

/// None unless the user has asked for the threads to be pinned.
std::vector<int> listPinnedCores();

/// Calls `work` on this thread and on up to `threads - 1` others, and waits.
void runOnDefaultPool(void (*work)(void *), void *argument, int threads);

/// OMP_PROC_BIND pins the main thread to one core, and the threads that it
/// starts inherit that. While this lives, they may use all of OpenMP's cores.
class Unpinned {
public:
  Unpinned() {
    cpu_set_t all = {};
    for (int core : listPinnedCores())
      CPU_SET(core, &all);
    hasMoved = CPU_COUNT(&all) > 0 &&
               sched_getaffinity(0, sizeof saved, &saved) == 0 &&
               sched_setaffinity(0, sizeof all, &all) == 0;
  }
  ~Unpinned() {
    if (hasMoved)
      sched_setaffinity(0, sizeof saved, &saved);
  }
  Unpinned(const Unpinned &) = delete;
  Unpinned &operator=(const Unpinned &) = delete;

private:
  cpu_set_t saved = {};
  bool hasMoved = false;
};

} // namespace attn

#endif // ATTN_RUNTIME_CPU_DEFAULTPOOL_H
