#ifndef ATTN_RUNTIME_MEMORY_H
#define ATTN_RUNTIME_MEMORY_H

#include <cstdint>
#include <memory>

namespace attn {

/// Unset memory that starts on a cache line. Throws if there is too little.
std::shared_ptr<void> allocate(int64_t bytes);

/// At least `bytes` of this thread's scratch memory, valid until it next asks.
void *getWorkspace(int64_t bytes);

} // namespace attn

#endif // ATTN_RUNTIME_MEMORY_H
