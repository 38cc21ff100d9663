// A spec's text, however an editor saved it.

#ifndef ATTN_COMPILER_SPECTEXT_H
#define ATTN_COMPILER_SPECTEXT_H

#include <string>
#include <string_view>

namespace attn {

constexpr size_t maxSpecBytes = 1 << 20;

/// The bytes of a file or a pipe, but at most one more than a spec may have.
/// Throws if it cannot be read.
std::string readSpec(const std::string &path);

/// UTF-8 with no byte order mark, and with lines that end in a line feed. The
/// bytes may be UTF-16 if a mark says so. Any that are malformed, such as the
/// accents of Latin-1, become U+FFFD.
std::string decodeSpec(std::string_view bytes);

} // namespace attn

#endif // ATTN_COMPILER_SPECTEXT_H
