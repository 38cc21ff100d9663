// Linux grants more memory than it has, and kills the process that then writes
// to it. So an allocation that succeeds proves nothing, and attn asks first.

#ifndef ATTN_RUNTIME_MEMORYLIMIT_H
#define ATTN_RUNTIME_MEMORYLIMIT_H

#include <cstdint>
#include <string>

namespace attn {

/// How many more bytes this process can write to: what the machine and its
/// control groups have left, or else what ATTN_MEMORY_MB leaves. /proc and /sys
/// are looked for under `root`.
int64_t findAvailableMemory(const std::string &root = "");

/// Throws unless there is room for `bytes` more, beside all that is claimed.
void requireMemory(int64_t bytes);

/// Memory that has been allocated and is going to be written. While the claim
/// lives, the pages that have not been written yet count as taken.
class MemoryClaim {
public:
  /// Throws if there is no room for it.
  MemoryClaim(const void *start, int64_t bytes);
  ~MemoryClaim();
  MemoryClaim(const MemoryClaim &) = delete;
  MemoryClaim &operator=(const MemoryClaim &) = delete;

  /// Smaller claims are not remembered, which keeps them free of locks.
  static constexpr int64_t leastRemembered = 1 << 20;

private:
  friend void requireMemory(int64_t bytes);
  int64_t countUnwrittenBytes() const;

  const void *start;
  int64_t bytes;
};

} // namespace attn

#endif // ATTN_RUNTIME_MEMORYLIMIT_H
