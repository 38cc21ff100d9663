#include "Simulator/TensorMap.h"

#include "Runtime/Fail.h"

#include <bit>

namespace attn::sim {

TensorMap TensorMap::encode(const attn_tensor_box &box) {
  auto require = [](bool holds, std::string_view rule, int64_t value) {
    if (!holds)
      fail("cannot encode a tensor map: {}, not {}", rule, value);
  };
  auto isPowerOfTwoIn = [](int64_t value, int64_t least, int64_t most) {
    return std::has_single_bit(uint64_t(value)) && value >= least &&
           value <= most;
  };
  TensorMap map;
  map.address = reinterpret_cast<uint64_t>(box.data);
  require(box.rank >= 1 && box.rank <= ATTN_MAX_BOX_RANK,
          "the rank must be 1 to 5", box.rank);
  require(isPowerOfTwoIn(box.element_bytes, 1, 8),
          "an element must have 1, 2, 4 or 8 bytes", box.element_bytes);
  require(!box.swizzle_bytes || isPowerOfTwoIn(box.swizzle_bytes, 32, 128),
          "a swizzle must have 32, 64 or 128 bytes", box.swizzle_bytes);
  require(map.address % 16 == 0, "the address must be a multiple of 16",
          map.address);
  map.rank = box.rank;
  map.elementBytes = box.element_bytes;
  map.swizzleBytes = box.swizzle_bytes;

  for (int axis = 0; axis < box.rank; ++axis) {
    int64_t size = map.sizes[axis] = box.sizes[axis];
    int64_t stride = map.strides[axis] =
        axis ? box.strides[axis] : box.element_bytes;
    require(size >= 1 && size <= int64_t(1) << 32, "a size must be 1 to 2^32",
            size);
    require(!axis || (stride % 16 == 0 && uint64_t(stride) >> 40 == 0),
            "a stride must be a multiple of 16 from 0 to 2^40", stride);
    require(box.box[axis] >= 1 && box.box[axis] <= 256,
            "a side of the box must be 1 to 256", box.box[axis]);
    map.box[axis] = box.box[axis];
  }
  int64_t rowBytes = box.box[0] * box.element_bytes;
  require(rowBytes % 16 == 0, "a row of the box must be a multiple of 16 bytes",
          rowBytes);
  require(!box.swizzle_bytes || rowBytes <= box.swizzle_bytes,
          "a row of the box must fit in the swizzle's bytes", rowBytes);
  return map;
}

} // namespace attn::sim
