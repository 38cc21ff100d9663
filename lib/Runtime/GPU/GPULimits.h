#ifndef ATTN_RUNTIME_GPU_GPULIMITS_H
#define ATTN_RUNTIME_GPU_GPULIMITS_H

#include <cstdint>

namespace attn {

/// Sizes stay below this, so that sums of two indices fit in 32 bits.
inline constexpr int64_t gpuSizeLimit = int64_t{1} << 30;

/// The PTX that first allows a kernel long parameters. Its driver is newer than
/// some that attn runs on.
inline constexpr int ptxForLongParameters = 81;

/// The most bytes of parameters that a kernel may have.
constexpr int64_t getParameterLimit(int ptxVersion) {
  return ptxVersion >= ptxForLongParameters ? 32764 : 4096;
}

} // namespace attn

#endif // ATTN_RUNTIME_GPU_GPULIMITS_H
