#ifndef ATTN_DTYPE_H
#define ATTN_DTYPE_H

#include <cstdint>

namespace attn {

/// How a tensor's elements are stored. A Bool is one byte, true unless zero.
enum class DType : std::uint8_t { F32, BF16, F16, F64, Bool, I8, U8, I32, I64 };

/// "f32", "bf16", "bool" and so on.
const char *toString(DType type);

constexpr bool isFloatingPoint(DType type) { return type <= DType::F64; }

constexpr std::int64_t bytesPerElement(DType type) {
  switch (type) {
  case DType::F64:
  case DType::I64:
    return 8;
  case DType::F32:
  case DType::I32:
    return 4;
  case DType::BF16:
  case DType::F16:
    return 2;
  default:
    return 1;
  }
}

} // namespace attn

#endif // ATTN_DTYPE_H
