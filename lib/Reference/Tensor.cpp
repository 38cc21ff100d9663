#include "Reference/Tensor.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <numeric>

namespace attn::reference {

/// Saturates, so that a count which overflows fails to allocate.
static uint64_t countElements(Index shape) {
  uint64_t count = 1;
  for (uint64_t extent : shape)
    count = llvm::SaturatingMultiply(count, extent);
  return count;
}

Tensor::Tensor(Extents extents, bool isReal)
    : shape(std::move(extents)), isReal(isReal),
      elements(countElements(shape)) {
  for (size_t axis = 0; axis < shape.size(); ++axis)
    strides.push_back(elements.empty()
                          ? 0
                          : countElements(Index(shape).drop_front(axis + 1)));
}

Rows Tensor::getRows(Index axes) const {
  Extents across = shape, along = shape;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis)
    (llvm::is_contained(axes, axis) ? across : along)[axis] = 1;
  return {enumerateOffsets(across, strides), enumerateOffsets(along, strides)};
}

void forEachIndex(Index shape, llvm::function_ref<void(Index, int64_t)> visit) {
  Extents index(shape.size(), 0);
  for (uint64_t offset = 0, end = countElements(shape); offset < end;
       ++offset) {
    visit(index, offset);
    for (size_t axis = shape.size(); axis-- && ++index[axis] == shape[axis];)
      index[axis] = 0;
  }
}

Offsets enumerateOffsets(Index shape, Index strides) {
  Offsets offsets(countElements(shape));
  forEachIndex(shape, [&](Index index, int64_t position) {
    offsets[position] = std::inner_product(index.begin(), index.end(),
                                           strides.begin(), int64_t{0});
  });
  return offsets;
}

} // namespace attn::reference
