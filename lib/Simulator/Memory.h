// Global and shared memory, which throw a Fault at an access that is wrong.
#ifndef ATTN_SIMULATOR_MEMORY_H
#define ATTN_SIMULATOR_MEMORY_H

#include "Runtime/GPU/Device.h"
#include "Simulator/Program.h"

#include <deque>

namespace attn::sim {

/// What asynchronous copies and matrix loads move at a time.
inline constexpr uint32_t chunkBytes = 16;

enum class Space { Generic, Global, Shared, Local, Parameter };
enum class Access { Read, Write };

/// Where a space starts among generic addresses: above all of the host's.
constexpr uint64_t getWindow(Space space) {
  return space <= Space::Global ? 0 : (0xFFFF0000 + uint64_t(space)) << 32;
}

void checkAlignment(uint64_t address, uint64_t alignment);

class GlobalMemory {
public:
  explicit GlobalMemory(std::span<const Device::Region> regions)
      : regions(regions) {}

  char *locate(uint64_t address, uint64_t bytes, Access access);

private:
  [[noreturn]] void refuse(uint64_t address, uint64_t bytes,
                           Access access) const;

  std::span<const Device::Region> regions;
  size_t lastUsed = 0;
};

/// Bytes of shared memory.
struct SharedRange {
  uint32_t address, bytes;
};

/// The ranges that asynchronous work is using, in the order of their groups.
class GroupQueue {
public:
  void add(SharedRange range) { entries.push_back({committed, range}); }
  void commit() { ++committed; }
  int64_t getCommitted() const { return committed; }
  bool empty() const { return entries.empty(); }

  /// Removes the groups below `end`.
  template <typename Release>
  void retire(int64_t end, Release release) {
    for (; !empty() && entries.front().group < end; entries.pop_front())
      release(entries.front().range);
  }

private:
  struct Member {
    int64_t group;
    SharedRange range;
  };
  std::deque<Member> entries;
  int64_t committed = 0;
};

/// Asynchronous work is done as early as it could be, when it is issued, but
/// holds its memory for as long as it could, until someone has waited for it.
class SharedMemory {
public:
  /// The system keeps the addresses below this.
  static constexpr uint32_t start = 1024;

  /// Fills it with NaN, up to the address `end`.
  void reset(uint32_t end);

  char *read(SharedRange range);
  char *write(SharedRange range, int warp);

  /// Reserves `range` for a copy's data or for an mbarrier.
  char *claim(SharedRange range, const Instruction &owner);
  void unclaim(SharedRange range);

  /// For wgmma and bulk stores, which read whole chunks.
  const char *beginAsyncRead(SharedRange range, int warp,
                             const Instruction &reader);
  void endAsyncRead(SharedRange range);
  /// Shows earlier stores to those reads.
  void fenceProxy(int warp) { fencedAt[warp] = ++clock; }

private:
  struct Chunk {
    int readers = 0, writer = 0;
    const Instruction *reader = nullptr;
    /// Zero unless an ordinary store wrote it last.
    uint64_t writtenAt = 0;
  };

  std::span<Chunk> getChunks(SharedRange range);
  std::span<const Instruction *> getOwners(SharedRange range);
  char *locate(SharedRange range, Access access);

  std::vector<char> bytes;
  /// For each 4 bytes.
  std::vector<const Instruction *> owners;
  std::vector<Chunk> chunks;
  uint64_t clock = 0;
  /// By warp.
  std::array<uint64_t, 32> fencedAt{};
};

} // namespace attn::sim

#endif // ATTN_SIMULATOR_MEMORY_H
