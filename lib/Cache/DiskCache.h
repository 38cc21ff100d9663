#ifndef ATTN_CACHE_DISKCACHE_H
#define ATTN_CACHE_DISKCACHE_H

#include "llvm/ADT/StringRef.h"

#include <optional>
#include <string>

namespace attn::cache {

/// Bytes that differ between any two builds of the compiler, or nothing if the
/// linker left none.
const std::string &getBuildId();

/// One place in the user's cache of compiled code, which any number of
/// processes may share. Nothing here fails: trouble of any kind is a miss.
///
/// ATTN_CACHE_DIR moves the cache, and ATTN_CACHE_MB bounds it.
class DiskEntry {
public:
  /// `key` is all that the contents depend on, besides the compiler's build.
  explicit DiskEntry(llvm::StringRef key);

  std::optional<std::string> read() const;
  /// Then drops the least recently used entries that are past the bound.
  void write(llvm::StringRef contents) const;

private:
  /// Empty if the cache is off.
  std::string folder;
  std::string name;
  uint64_t maxBytes = 0;
};

} // namespace attn::cache

#endif // ATTN_CACHE_DISKCACHE_H
