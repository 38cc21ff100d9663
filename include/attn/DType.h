#ifndef ATTN_DTYPE_H
#define ATTN_DTYPE_H

#include <cstdint>

namespace attn {

/// How a tensor's elements are stored. A Bool is one byte, true unless zero.
enum class DType : std::uint8_t { F32, BF16, F16, F64, Bool, I8, U8, I32, I64 };

} // namespace attn

#endif // ATTN_DTYPE_H
