#ifndef ATTN_PYTHON_ARRAYS_H
#define ATTN_PYTHON_ARRAYS_H

#include "Callable.h"

#include <nanobind/nanobind.h>

namespace attn::python {

namespace nb = nanobind;

/// NumPy or PyTorch. Their arrays are read through their own attributes, which
/// takes a fraction of the time of a DLPack exchange.
struct ArrayLibrary {
  /// The class of the arrays.
  nb::object type;
  /// The library's dtype for each DType, in order.
  nb::tuple dtypes;
  /// NumPy's `empty(shape, dtype)`, or PyTorch's `empty(shape, strides,
  /// dtype)`.
  nb::object empty;
  /// `stream(gpu)` gives a tuple that starts with the current stream. It is
  /// None for NumPy, whose arrays are read as buffers.
  nb::object stream;
  /// `emptyOnGPU(shape, dtype, gpu)`, or None for NumPy.
  nb::object emptyOnGPU;

  /// Views an array, or copies a number. `name` is for messages.
  Tensor view(nb::handle value, const std::string &name) const;
  nb::object allocate(DType elementType, Tensor::Dims shape,
                      std::optional<int> gpu) const;
};

/// Takes the inputs in order, and returns the results in order. `given` is
/// empty, or has an array or None for each result.
nb::list call(Callable &callable, const ArrayLibrary &library,
              const nb::tuple &inputs, const nb::tuple &given);

std::string explain(Callable &callable, const ArrayLibrary &library,
                    const nb::tuple &inputs);

} // namespace attn::python

#endif // ATTN_PYTHON_ARRAYS_H
