#ifndef ATTN_CACHE_BUILDID_H
#define ATTN_CACHE_BUILDID_H

#include <string>

namespace attn::cache {

/// Bytes that differ between any two builds of the compiler, or nothing if the
/// linker left none.
const std::string &getBuildId();

} // namespace attn::cache

#endif // ATTN_CACHE_BUILDID_H
