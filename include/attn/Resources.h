#ifndef ATTN_RESOURCES_H
#define ATTN_RESOURCES_H

#include "attn/pool.h"

#include <cstdint>
#include <functional>

namespace attn {

using ThreadPool = attn_thread_pool;

/// What a caller may lend to one call.
struct Resources {
  /// Scratch memory, where the tensors are. It starts at a multiple of 64, or
  /// of 256 on a GPU. If it is null, the kernel uses its own.
  void *workspace = nullptr;
  std::int64_t workspaceBytes = 0;
  /// The cudaStream_t that a GPU call is queued on.
  void *stream = nullptr;
  /// The threads of a CPU call, in place of Options::threads from OpenMP.
  const ThreadPool *pool = nullptr;
  /// Gives the workspace, if that is null and the call needs one. The memory
  /// must last until the call's work is done.
  std::function<void *(std::int64_t bytes)> allocate = nullptr;
  /// The calling thread runs this once it has compiled the call, and about 20
  /// times a second while it computes on the CPU. What this throws ends the
  /// call, with the updates in place either all done or not begun.
  std::function<void()> poll = nullptr;
};

} // namespace attn

#endif // ATTN_RESOURCES_H
