#ifndef ATTN_RUNTIME_MEMORY_H
#define ATTN_RUNTIME_MEMORY_H

#include "attn/Resources.h"

#include <memory>

namespace attn {

constexpr int64_t hugePageBytes = int64_t{2} << 20;
constexpr int64_t leastForHugePages = 2 * hugePageBytes;

/// With small pages, first touching a result can cost as much as computing it.
void adviseHugePages(void *memory, int64_t bytes);

/// Unset memory that starts on a cache line. Throws if there is too little.
std::shared_ptr<void> allocate(int64_t bytes);

/// At least `bytes` of this thread's scratch memory, valid until it next asks.
void *getWorkspace(int64_t bytes);

/// The workspace that the caller lends or allocates, or null if it does
/// neither. Throws unless that has `bytes` and is so aligned, or if `bytes` has
/// overflowed.
void *borrowWorkspace(const Resources &resources, int64_t bytes,
                      int64_t alignment);

} // namespace attn

#endif // ATTN_RUNTIME_MEMORY_H
