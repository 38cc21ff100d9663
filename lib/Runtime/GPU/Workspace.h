#ifndef ATTN_RUNTIME_GPU_WORKSPACE_H
#define ATTN_RUNTIME_GPU_WORKSPACE_H

#include "Runtime/GPU/Staging.h"

namespace attn {

/// The scratch memory of calls that run one after another on a GPU.
class DeviceWorkspace {
public:
  /// At least `bytes`, for a call on `stream`. Changing its size waits for the
  /// stream, unless that `isCaptured`: a graph needs all that it was ever
  /// given.
  void *get(const GPU &gpu, int64_t bytes, Device::Stream stream,
            bool isCaptured);

  /// It shrinks after so many calls in a row that need under a quarter of it.
  static constexpr int patience = 256;

private:
  std::shared_ptr<void> memory;
  std::vector<std::shared_ptr<void>> outgrown;
  int64_t capacity = 0;
  /// The small calls since the last large one, and the most that they needed.
  int smallCalls = 0;
  int64_t smallBytes = 0;
};

} // namespace attn

#endif // ATTN_RUNTIME_GPU_WORKSPACE_H
