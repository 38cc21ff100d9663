#include "Reference/Tensor.h"

#include "Runtime/MemoryLimit.h"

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

template <typename T>
static std::vector<T> allocate(Index shape) {
  uint64_t count = countElements(shape);
  requireMemory(std::min<uint64_t>(count, INT64_MAX / sizeof(T)) * sizeof(T));
  return std::vector<T>(count);
}

DenseTensor::DenseTensor(Window window, bool isReal)
    : Window(std::move(window)), isReal(isReal),
      elements(allocate<Flagged>(shape)) {
  for (size_t axis = 0; axis < shape.size(); ++axis)
    strides.push_back(elements.empty()
                          ? 0
                          : countElements(Index(shape).drop_front(axis + 1)));
}

Rows DenseTensor::getRows(Index axes) const {
  Extents across = shape, along = shape;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis)
    (llvm::is_contained(axes, axis) ? across : along)[axis] = 1;
  return {enumerateOffsets(across, strides), enumerateOffsets(along, strides)};
}

DenseTensor DenseTensor::crop(const Window &window) const {
  assert(window.shape.size() == shape.size() &&
         "a part has the rank of the whole");
  DenseTensor part(window, isReal);
  part.forEachPosition([&](Index position, int64_t offset) {
    part.elements[offset] =
        elements[dot(position, strides) - dot(origin, strides)];
  });
  return part;
}

void Window::forEachPosition(
    llvm::function_ref<void(Index, int64_t)> visit) const {
  Extents position = origin;
  for (uint64_t offset = 0, end = countElements(shape); offset < end;
       ++offset) {
    visit(position, offset);
    for (size_t axis = shape.size();
         axis-- && ++position[axis] == origin[axis] + shape[axis];)
      position[axis] = origin[axis];
  }
}

int64_t dot(Index index, Index strides) {
  return std::inner_product(index.begin(), index.end(), strides.begin(),
                            int64_t{0});
}

Offsets allocateOffsets(Index shape) { return allocate<int64_t>(shape); }

Offsets enumerateOffsets(Index shape, Index strides, int64_t start) {
  Offsets offsets = allocateOffsets(shape);
  Window::whole(Extents(shape))
      .forEachPosition([&](Index index, int64_t place) {
        offsets[place] = start + dot(index, strides);
      });
  return offsets;
}

} // namespace attn::reference
