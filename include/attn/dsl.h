// Writes specs in C++. Each op means what its namesake in the language does.

#ifndef ATTN_DSL_H
#define ATTN_DSL_H

// IWYU pragma: begin_exports
#include "attn/attn.h"
#include "attn/dsl/Graph.h"
#include "attn/dsl/Ops.h"
// IWYU pragma: end_exports

#endif // ATTN_DSL_H
