// The results of a call that is only being traced.

#ifndef ATTN_PYTHON_SHAPES_H
#define ATTN_PYTHON_SHAPES_H

#include "Callable.h"

#include <nanobind/nanobind.h>

namespace attn::python {

/// An array's DType, as a number, and its extents. Those are integers, or any
/// objects with their arithmetic, such as PyTorch's symbolic ones.
using Description = std::pair<int, std::vector<nanobind::object>>;

/// Checks integer extents as a call would. It leaves symbolic ones unchecked,
/// and turns them into integers only if the results need more than arithmetic.
/// The kernel's warnings come now, as XLA's threads could not raise them.
std::vector<Description> describe(Callable &callable,
                                  const std::vector<Description> &inputs);

} // namespace attn::python

#endif // ATTN_PYTHON_SHAPES_H
