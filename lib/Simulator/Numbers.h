// PTX's types, and how their values lie in the registers of a warp's lanes.
#ifndef ATTN_SIMULATOR_NUMBERS_H
#define ATTN_SIMULATOR_NUMBERS_H

#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <string_view>

/// Compiles a function a second time with AVX2, for processors that have it.
#if defined(__x86_64__) && defined(__ELF__)
#define ATTN_SIM_VECTORIZED __attribute__((target_clones("avx2", "default")))
#else
#define ATTN_SIM_VECTORIZED
#endif

namespace attn::sim {

constexpr int warpSize = 32;
constexpr int warpsPerGroup = 4;

/// A value for each thread of a warp.
template <typename T>
using Lanes = std::array<T, warpSize>;
/// Signed values are sign-extended, and others zero-extended.
using Integers = Lanes<uint64_t>;
using Reals = Lanes<double>;
/// A 32-bit register, or half of a 64-bit one.
using Row = Lanes<uint32_t>;

/// A set of lanes.
using Mask = uint32_t;
constexpr Mask allLanes = ~Mask(0);

inline int firstLane(Mask mask) { return std::countr_zero(mask); }

template <typename Visit>
void forLanes(Mask mask, Visit visit) {
  for (; mask; mask &= mask - 1)
    visit(firstLane(mask));
}

struct Type {
  enum Kind : uint8_t { Unsigned, Signed, Float, BFloat };

  static std::optional<Type> parse(std::string_view name);

  bool isSigned() const { return kind == Signed; }
  bool isReal() const { return kind == Float || kind == BFloat; }
  int getBytes() const { return bits * parts / 8; }
  /// The integer type of the same width.
  Type getStorage() const { return {Unsigned, uint8_t(bits * parts)}; }
  Type getDoubled() const { return {kind, uint8_t(2 * bits)}; }

  Kind kind;
  uint8_t bits;
  /// Two for a packed pair such as f16x2.
  uint8_t parts = 1;
};

constexpr Type pred{Type::Unsigned, 1}, u32{Type::Unsigned, 32},
    s32{Type::Signed, 32}, u64{Type::Unsigned, 64}, f32{Type::Float, 32};

/// The modifiers that shape a floating-point result, which is otherwise the
/// nearest one.
struct Rounding {
  bool flush = false, relu = false;
};

/// The number whose low `bits` bits are set.
inline uint64_t lowBits(uint64_t bits) {
  return bits >= 64 ? ~uint64_t(0) : (uint64_t(1) << bits) - 1;
}

/// Reads the low 16 bits as f16 or bf16.
inline float widenHalf(uint32_t bits, Type::Kind kind) {
  if (kind == Type::BFloat)
    return std::bit_cast<float>(bits << 16);
  uint32_t magnitude = (bits & 0x7FFF) << 13, sign = (bits & 0x8000) << 16;
  auto scaled =
      std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) * 0x1p112f);
  uint32_t special = (bits & 0x7C00) == 0x7C00 ? 0x7F800000 : 0;
  return std::bit_cast<float>(sign | scaled | special);
}

/// Decodes one part of each value. `flush` makes subnormals zero.
Reals toReals(const Integers &bits, Type type, bool flush);
Integers toBits(Reals values, Type type, Rounding rounding);

} // namespace attn::sim

#endif // ATTN_SIMULATOR_NUMBERS_H
