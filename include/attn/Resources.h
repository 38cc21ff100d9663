#ifndef ATTN_RESOURCES_H
#define ATTN_RESOURCES_H

#include <cstdint>

namespace attn {

/// What a caller may lend to one call.
struct Resources {
  /// Scratch memory, where the tensors are. It starts at a multiple of 64, or
  /// of 256 on a GPU. If it is null, the kernel uses its own.
  void *workspace = nullptr;
  std::int64_t workspaceBytes = 0;
  /// The cudaStream_t that a GPU call is queued on.
  void *stream = nullptr;
};

} // namespace attn

#endif // ATTN_RESOURCES_H
