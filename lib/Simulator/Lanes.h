#ifndef ATTN_SIMULATOR_LANES_H
#define ATTN_SIMULATOR_LANES_H

#include <array>
#include <bit>
#include <cstdint>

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

} // namespace attn::sim

#endif // ATTN_SIMULATOR_LANES_H
