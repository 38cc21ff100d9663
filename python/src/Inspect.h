// What the bindings need to know of a graph, with no MLIR showing.

#ifndef ATTN_PYTHON_INSPECT_H
#define ATTN_PYTHON_INSPECT_H

#include "attn/dsl/Value.h"

namespace attn::python {

/// Python has one `&` for what the language calls `and` and `bitand`.
bool isBoolean(const dsl::Value &value);

/// A spec with the inputs of `spec`, which must be valid. It has a result for
/// each chain of masks, which is 1 where they keep an element and 0 elsewhere.
std::string isolateMasks(std::string_view spec);

} // namespace attn::python

#endif // ATTN_PYTHON_INSPECT_H
