#include "Simulator/Numbers.h"

#include <algorithm>
#include <cmath>

namespace attn::sim {
namespace {

/// A type narrower than f64.
struct Format {
  double smallestNormal, largest;
  /// The spacing of the values from 1 to 2.
  double epsilon;
};

Format getFormat(Type type) {
  if (type.bits == 32)
    return {0x1p-126, 0x1.FFFFFEp127, 0x1p-23};
  if (type.kind == Type::BFloat)
    return {0x1p-126, 0x1.FEp127, 0x1p-7};
  return {0x1p-14, 0x1.FFCp15, 0x1p-10};
}

ATTN_SIM_VECTORIZED void flushSubnormals(Reals &values, Type type) {
  double smallest = getFormat(type).smallestNormal;
  for (double &value : values)
    value = std::abs(value) < smallest ? std::copysign(0.0, value) : value;
}

ATTN_SIM_VECTORIZED void roundToNearest(Reals &values, Format format) {
  for (double &value : values) {
    auto power = std::bit_cast<double>(std::bit_cast<uint64_t>(value) &
                                       0x7FF0000000000000);
    double spacing =
        std::clamp(power, format.smallestNormal, 0x1p200) * format.epsilon;
    double rounded = std::nearbyint(value / spacing) * spacing;
    value = std::abs(rounded) > format.largest ? rounded * INFINITY : rounded;
  }
}

ATTN_SIM_VECTORIZED void decode(const Integers &bits, Type type,
                                Reals &__restrict values) {
  if (type.bits == 64)
    values = std::bit_cast<Reals>(bits);
  else if (type.bits == 32)
    for (int lane = 0; lane < warpSize; ++lane)
      values[lane] = std::bit_cast<float>(uint32_t(bits[lane]));
  else
    for (int lane = 0; lane < warpSize; ++lane)
      values[lane] = widenHalf(bits[lane], type.kind);
}

/// Rounds to f32, which must leave the values of a narrower type exact.
ATTN_SIM_VECTORIZED void encode(const Reals &values, Type type,
                                Integers &__restrict bits) {
  if (type.bits == 32 || type.kind == Type::BFloat) {
    for (int lane = 0; lane < warpSize; ++lane) {
      auto value = float(values[lane]);
      bits[lane] =
          (std::isnan(value) ? 0x7FFFFFFF : std::bit_cast<uint32_t>(value)) >>
          (32 - type.bits);
    }
    return;
  }
  for (int lane = 0; lane < warpSize; ++lane) {
    auto scaled = std::bit_cast<uint32_t>(float(values[lane]) * 0x1p-112f);
    bits[lane] = std::isnan(values[lane])
                     ? 0x7FFF
                     : (scaled >> 16 & 0x8000) | (scaled >> 13 & 0x7FFF);
  }
}

} // namespace

std::optional<Type> Type::parse(std::string_view name) {
  static constexpr std::pair<std::string_view, Type> types[] = {
      {"pred", pred},
      {"b8", {Unsigned, 8}},
      {"b16", {Unsigned, 16}},
      {"b32", u32},
      {"b64", u64},
      {"u8", {Unsigned, 8}},
      {"u16", {Unsigned, 16}},
      {"u32", u32},
      {"u64", u64},
      {"s8", {Signed, 8}},
      {"s16", {Signed, 16}},
      {"s32", s32},
      {"s64", {Signed, 64}},
      {"u16x2", {Unsigned, 16, 2}},
      {"s16x2", {Signed, 16, 2}},
      {"f16", {Float, 16}},
      {"f16x2", {Float, 16, 2}},
      {"bf16", {BFloat, 16}},
      {"bf16x2", {BFloat, 16, 2}},
      {"f32", f32},
      {"f64", {Float, 64}}};
  for (auto [known, type] : types)
    if (known == name)
      return type;
  return std::nullopt;
}

Reals toReals(const Integers &bits, Type type, bool flush) {
  Reals values;
  decode(bits, type, values);
  if (flush && type.bits < 64)
    flushSubnormals(values, type);
  return values;
}

Integers toBits(Reals values, Type type, Rounding rounding) {
  if (rounding.relu)
    for (double &value : values)
      value = value < 0 ? 0 : value;
  if (type.bits == 64)
    return std::bit_cast<Integers>(values);

  if (type.bits == 16)
    roundToNearest(values, getFormat(type));
  if (rounding.flush)
    flushSubnormals(values, type);
  Integers bits;
  encode(values, type, bits);
  return bits;
}

} // namespace attn::sim
