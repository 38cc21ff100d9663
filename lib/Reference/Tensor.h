#ifndef ATTN_REFERENCE_TENSOR_H
#define ATTN_REFERENCE_TENSOR_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace attn::reference {

using Extents = llvm::SmallVector<int64_t>;
using Index = llvm::ArrayRef<int64_t>;
using Offsets = std::vector<int64_t>;

/// A number, and the flags that travel with it.
struct Flagged {
  /// The type of the tensor or of the op says which is in use. A boolean is the
  /// integer 0 or 1.
  union {
    double real;
    int64_t integer = 0;
  };
  /// The number of the bad read that this element depends on, or 0.
  uint32_t fault : 30 = 0;
  bool excluded : 1 = false;
  /// A masked weight: a zero that stays one in any product. It is `excluded`
  /// too, so that sums skip it.
  bool isStrongZero : 1 = false;
  /// The size of the numbers that were rounded on the way to this one, added in
  /// quadrature. It is far above `real` where terms have cancelled.
  float terms = 0;

  Flagged() = default;
  Flagged(double value) : real(value) {}
  Flagged(int64_t value) : integer(value) {}
  Flagged(bool value) : integer(value) {}

  static Flagged makeExcluded() {
    Flagged element;
    element.excluded = true;
    return element;
  }

  static Flagged makeStrongZero() {
    Flagged element = makeExcluded();
    element.isStrongZero = true;
    return element;
  }

  /// This number, with the exclusion and the fault of `other` added to its own.
  Flagged after(const Flagged &other) const {
    Flagged result = *this;
    result.isStrongZero = false;
    result.fault = fault ? fault : other.fault;
    result.excluded |= other.excluded;
    return result;
  }

  /// What a result or an update sees.
  Flagged orZero() const { return excluded ? Flagged() : *this; }
  /// What all but products see.
  Flagged plain() const { return isStrongZero ? Flagged() : *this; }
};

/// Of two reals.
inline Flagged multiply(const Flagged &a, const Flagged &b) {
  if (a.isStrongZero || b.isStrongZero)
    return Flagged::makeStrongZero();
  Flagged product = Flagged(a.real * b.real).after(a).after(b);
  product.terms = static_cast<float>(
      std::max({std::abs(product.real), a.terms * std::abs(b.real),
                b.terms * std::abs(a.real)}));
  return product;
}

/// The next partial sum of some reals.
inline Flagged addTerm(const Flagged &sum, const Flagged &term) {
  Flagged next = Flagged(sum.real + term.real).after(sum).after(term);
  double own = std::max<double>(term.terms, std::abs(term.real));
  next.terms =
      static_cast<float>(std::sqrt(double{sum.terms} * sum.terms + own * own));
  return next;
}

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
struct DenseTensor : Window {
  DenseTensor(Window window, bool isReal);

  /// An integer is converted, and keeps its flags.
  Flagged getRealElement(int64_t offset) const {
    Flagged element = elements[offset];
    if (!isReal)
      element.real = static_cast<double>(element.integer);
    return element;
  }
  Rows getRows(Index axes) const;
  /// A copy of the elements in a smaller window.
  DenseTensor crop(const Window &window) const;

  Extents strides;
  bool isReal;
  std::vector<Flagged> elements;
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
