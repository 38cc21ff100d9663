#ifndef ATTN_RUN_ELEMENTS_H
#define ATTN_RUN_ELEMENTS_H

#include "attn/Tensor.h"

namespace attn::run {

// Every tensor in attn-run is row-major, so one index finds an element.

double loadElement(const Tensor &tensor, int64_t index);

/// Rounds to the nearest value of the tensor's type.
void storeElement(const Tensor &tensor, int64_t index, double value);

/// The tensor's memory.
std::span<char> getBytes(const Tensor &tensor);

} // namespace attn::run

#endif // ATTN_RUN_ELEMENTS_H
