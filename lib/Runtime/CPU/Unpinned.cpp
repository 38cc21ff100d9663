#include "Runtime/CPU/Unpinned.h"

#include "Runtime/CPU/DefaultPool.h"

namespace attn {

Unpinned::Unpinned() {
  cpu_set_t all = {};
  for (int core : listPinnedCores())
    CPU_SET(core, &all);
  hasMoved = CPU_COUNT(&all) > 0 &&
             sched_getaffinity(0, sizeof saved, &saved) == 0 &&
             sched_setaffinity(0, sizeof all, &all) == 0;
}

Unpinned::~Unpinned() {
  if (hasMoved)
    sched_setaffinity(0, sizeof saved, &saved);
}

} // namespace attn
