// NVIDIA's architectures, as the compiler, the runtime and the simulator see
// them.

#ifndef ATTN_RUNTIME_GPU_ARCHITECTURE_H
#define ATTN_RUNTIME_GPU_ARCHITECTURE_H

#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace attn {

struct Architecture {
  std::string_view name;
  /// 90 for 9.0.
  int capability;
  /// What its PTX is written for, and the oldest PTX that has what we use
  /// there: 78 for 7.8.
  std::string_view ptxTarget;
  int ptxVersion;
  /// Of a multiprocessor. The system takes 1 KiB of it for each block.
  int64_t sharedKiB;

  int64_t getSharedBytesPerBlock() const { return (sharedKiB - 1) << 10; }
  int64_t getSharedBytes() const { return sharedKiB << 10; }
  /// Whether it has wgmma, and TMA to feed it.
  bool hasWarpgroupProducts() const { return name == "sm_90a"; }
  /// Whether a kernel can start while the one before it ends.
  bool startsEarly() const { return capability >= 90; }
  /// Whether its code runs on no later GPU.
  bool isExclusive() const { return ptxTarget.ends_with('a'); }

  /// Whether code for this architecture runs wherever code for `other` does.
  bool runsOn(const Architecture &other) const {
    return isExclusive()
               ? other.isExclusive()
               : capability <= other.capability && sharedKiB <= other.sharedKiB;
  }
};

/// The last stands for all that come later, with the shared memory of the
/// smallest.
inline constexpr Architecture knownArchitectures[] = {
    {"sm_80", 80, "sm_80", 70, 164},   {"sm_86", 86, "sm_86", 71, 100},
    {"sm_87", 87, "sm_87", 74, 164},   {"sm_88", 88, "sm_86", 71, 100},
    {"sm_89", 89, "sm_89", 78, 100},   {"sm_90", 90, "sm_90", 78, 228},
    {"sm_90a", 90, "sm_90a", 80, 228}, {"sm_100", 100, "sm_90", 78, 100}};

/// The result may refer to `name`.
inline std::optional<Architecture> findArchitecture(std::string_view name) {
  for (const Architecture &known : knownArchitectures)
    if (known.name == name)
      return known;
  if (!name.starts_with("sm_"))
    return std::nullopt;
  Architecture later = *(std::end(knownArchitectures) - 1);
  int first = later.capability, capability = 0;
  const char *end = name.data() + name.size();
  std::string_view suffix(std::from_chars(name.data() + 3, end, capability).ptr,
                          end);
  if (capability < first || capability >= 10 * first ||
      !(suffix.empty() || suffix == "a" || suffix == "f"))
    return std::nullopt;
  later.name = name;
  later.capability = capability;
  return later;
}

/// A later GPU may have less shared memory, and needs smaller tiles. This gives
/// the first such architecture, whose code serves the rest.
inline std::optional<Architecture> findSmallerSuccessor(std::string_view name) {
  std::optional<Architecture> base = findArchitecture(name);
  if (base && !base->isExclusive())
    for (const Architecture &later : knownArchitectures)
      if (later.capability > base->capability &&
          later.sharedKiB < base->sharedKiB)
        return later;
  return std::nullopt;
}

} // namespace attn

#endif // ATTN_RUNTIME_GPU_ARCHITECTURE_H
