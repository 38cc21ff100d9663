#ifndef ATTN_RUNTIME_GPU_GPULIMITS_H
#define ATTN_RUNTIME_GPU_GPULIMITS_H

#include <cstdint>

namespace attn {

/// Sizes stay below this, so that sums of two indices fit in 32 bits.
inline constexpr int64_t gpuSizeLimit = int64_t{1} << 30;

} // namespace attn

#endif // ATTN_RUNTIME_GPU_GPULIMITS_H
