// Keeps the tests out of the user's cache of compiled code.

#include <cstdlib>

[[maybe_unused]] static const int status = setenv("ATTN_CACHE_MB", "0", 1);
