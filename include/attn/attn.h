#ifndef ATTN_ATTN_H
#define ATTN_ATTN_H

// IWYU pragma: begin_exports
#include "attn/Error.h"
#include "attn/Kernel.h"
#include "attn/Tensor.h"
// IWYU pragma: end_exports

#endif // ATTN_ATTN_H
