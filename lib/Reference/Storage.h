// Elements as they lie in the caller's memory.

#ifndef ATTN_REFERENCE_STORAGE_H
#define ATTN_REFERENCE_STORAGE_H

#include "Reference/Tensor.h"
#include "attn/DType.h"

namespace attn::reference {

Flagged load(const void *data, int64_t offset, DType type);

/// Rounds a float to nearest, and saturates an integer.
void store(void *data, int64_t offset, DType type, Flagged element);

/// What loading gives after storing, with the same flags.
Flagged roundTo(DType type, Flagged element);

} // namespace attn::reference

#endif // ATTN_REFERENCE_STORAGE_H
