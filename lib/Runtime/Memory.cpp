#include "Runtime/Memory.h"

#include "Runtime/Callback.h"
#include "Runtime/Fail.h"
#include "Runtime/MemoryLimit.h"
#include "attn/abi.h"

#include <algorithm>
#include <cstdlib>
#include <sys/mman.h>

namespace attn {

void adviseHugePages(void *memory, int64_t bytes) {
#ifdef MADV_HUGEPAGE
  size_t space = bytes;
  if (std::align(hugePageBytes, hugePageBytes, memory, space))
    madvise(memory, space, MADV_HUGEPAGE);
#endif
}

std::shared_ptr<void> allocate(int64_t bytes) {
  bool isLarge = bytes >= leastForHugePages;
  void *memory = nullptr;
  if (posix_memalign(
          &memory, isLarge ? hugePageBytes : int64_t{ATTN_WORKSPACE_ALIGNMENT},
          std::max<int64_t>(bytes, 1)) != 0)
    fail("out of memory: cannot allocate {} bytes", bytes);
  if (isLarge)
    adviseHugePages(memory, bytes);
  // One allocation holds the owner and the claim, which ends first.
  struct Allocation {
    std::unique_ptr<void, decltype(&std::free)> memory;
    MemoryClaim claim;
    Allocation(void *start, int64_t bytes)
        : memory(start, std::free), claim(start, bytes) {}
  };
  return {std::make_shared<Allocation>(memory, bytes), memory};
}

void *getWorkspace(int64_t bytes) {
  thread_local std::shared_ptr<void> memory;
  thread_local int64_t capacity = 0;
  if (bytes > capacity) {
    // Slack keeps a sequence that grows by one token from reallocating on
    // every call.
    int64_t wanted = std::max(bytes, capacity + capacity / 4);
    memory.reset();
    capacity = 0;
    memory = allocate(wanted);
    capacity = wanted;
  }
  return memory.get();
}

void *borrowWorkspace(const Resources &resources, int64_t bytes,
                      int64_t alignment) {
  if (bytes < 0)
    fail("out of memory: the size of the workspace overflows");
  void *memory = resources.workspace;
  if (memory && resources.workspaceBytes < bytes)
    fail("the workspace has {} bytes, but the call needs {}",
         resources.workspaceBytes, bytes);
  if (!memory && resources.allocate && bytes > 0) {
    CallbackScope scope;
    memory = resources.allocate(bytes);
    if (!memory)
      fail("out of memory: the allocator has no workspace of {} bytes", bytes);
  }
  if (reinterpret_cast<uintptr_t>(memory) % alignment != 0)
    fail("the workspace must start at a multiple of {} bytes", alignment);
  return memory;
}

} // namespace attn
