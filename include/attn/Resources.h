#ifndef ATTN_RESOURCES_H
#define ATTN_RESOURCES_H

#include "attn/pool.h"

#include <cstdint>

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
};

} // namespace attn

#endif // ATTN_RESOURCES_H
