#ifndef ATTN_SIMULATOR_TENSORMAP_H
#define ATTN_SIMULATOR_TENSORMAP_H

#include "attn/abi.h"

#include <algorithm>
#include <array>
#include <cstdint>

namespace attn::sim {

/// The bytes that stand for a CUtensorMap.
struct TensorMap {
  static constexpr uint64_t alignment = 64;
  static constexpr uint64_t expectedMark = 0x70616D726F736E74;

  uint64_t mark = expectedMark;
  uint64_t address = 0;
  std::array<int64_t, ATTN_MAX_BOX_RANK> sizes{}, strides{};
  std::array<int16_t, ATTN_MAX_BOX_RANK> box{};
  int16_t rank = 0, elementBytes = 0, swizzleBytes = 0;
};
static_assert(sizeof(TensorMap) <= ATTN_TENSOR_MAP_BYTES);

/// Where a swizzle of `width` bytes, or none, puts a shared address.
inline uint32_t swizzle(uint32_t address, uint32_t width,
                        uint32_t baseOffset = 0) {
  uint32_t chunks = std::max(width / 16, 1u);
  return address ^ ((address / 128 - baseOffset) & (chunks - 1)) * 16;
}

} // namespace attn::sim

#endif // ATTN_SIMULATOR_TENSORMAP_H
