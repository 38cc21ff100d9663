#ifndef ATTN_RUNTIME_CPU_UNPINNED_H
#define ATTN_RUNTIME_CPU_UNPINNED_H

#include <sched.h>

namespace attn {

/// OMP_PROC_BIND pins the main thread to one core, and the threads that it
/// starts inherit that. While this lives, they may use all of OpenMP's cores.
class Unpinned {
public:
  Unpinned();
  ~Unpinned();
  Unpinned(const Unpinned &) = delete;
  Unpinned &operator=(const Unpinned &) = delete;

private:
  cpu_set_t saved = {};
  bool hasMoved = false;
};

} // namespace attn

#endif // ATTN_RUNTIME_CPU_UNPINNED_H
