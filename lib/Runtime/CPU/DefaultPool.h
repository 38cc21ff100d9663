// The threads of a call that brings none: OpenMP's, or without it our own.

#ifndef ATTN_RUNTIME_CPU_DEFAULTPOOL_H
#define ATTN_RUNTIME_CPU_DEFAULTPOOL_H

#include <vector>

namespace attn {

int countDefaultThreads();

/// None unless the user has asked for the threads to be pinned.
std::vector<int> listPinnedCores();

/// Calls `work` on this thread and on up to `threads - 1` others, and waits.
void runOnDefaultPool(void (*work)(void *), void *argument, int threads);

} // namespace attn

#endif // ATTN_RUNTIME_CPU_DEFAULTPOOL_H
