#ifndef ATTN_REFERENCE_TENSOR_H
#define ATTN_REFERENCE_TENSOR_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"

#include <vector>

namespace attn::reference {

using Extents = llvm::SmallVector<int64_t>;
using Index = llvm::ArrayRef<int64_t>;
using Offsets = std::vector<int64_t>;

/// A number, and the two flags that travel with it.
struct Element {
  /// The type of the tensor or of the op says which is in use. A boolean is the
  /// integer 0 or 1.
  union {
    double real;
    int64_t integer = 0;
  };
  /// The number of the bad read that this element depends on, or 0.
  uint32_t fault = 0;
  bool excluded = false;

  Element() = default;
  Element(double value) : real(value) {}
  Element(int64_t value) : integer(value) {}
  Element(bool value) : integer(value) {}

  static Element makeExcluded() {
    Element element;
    element.excluded = true;
    return element;
  }

  /// This number, with the flags of `other` added to its own.
  Element after(const Element &other) const {
    Element result = *this;
    result.fault = fault ? fault : other.fault;
    result.excluded |= other.excluded;
    return result;
  }

  /// What a result or an update sees.
  Element orZero() const { return excluded ? Element() : *this; }
};

/// A tensor seen as rows, each of which runs along some of its axes: element
/// `j` of row `i` is at `starts[i] + steps[j]`.
struct Rows {
  Offsets starts, steps;
};

/// A box of positions: along each axis, `shape` of them from `origin` on.
struct Window {
  static Window whole(Extents shape) { return {Extents(shape.size()), shape}; }
  bool operator==(const Window &) const = default;

  /// Visits every position, with its offset in row-major order.
  void forEachPosition(
      llvm::function_ref<void(Index position, int64_t offset)> visit) const;

  Extents origin, shape;
};

/// A tensor's elements in a window, dense and row-major. The window is the
/// whole tensor unless a result is being sampled.
struct Tensor : Window {
  Tensor(Window window, bool isReal);

  double getReal(int64_t offset) const {
    const Element &element = elements[offset];
    return isReal ? element.real : static_cast<double>(element.integer);
  }
  Rows getRows(Index axes) const;
  /// A copy of the elements in a smaller window.
  Tensor crop(const Window &window) const;

  Extents strides;
  bool isReal;
  std::vector<Element> elements;
};

/// Of as many elements as `index` has.
int64_t dot(Index index, Index strides);

/// Room for one offset for each index.
Offsets allocateOffsets(Index shape);

/// `start` plus the dot product of every index with `strides`, in row-major
/// order.
Offsets enumerateOffsets(Index shape, Index strides, int64_t start = 0);

} // namespace attn::reference

#endif // ATTN_REFERENCE_TENSOR_H
