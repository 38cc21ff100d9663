#include "attn/Tensor.h"

#include "Runtime/Fail.h"
#include "Runtime/Memory.h"
#include "Runtime/Tensor/Layout.h"

#include <algorithm>
#include <numeric>

namespace attn {

const char *toString(DType type) {
  constexpr const char *names[] = {"f32", "bf16", "f16", "f64", "bool",
                                   "i8",  "u8",   "i32", "i64"};
  return names[static_cast<size_t>(type)];
}

Tensor::Tensor(void *data, DType type, Dims shape, Dims strides,
               std::shared_ptr<const void> owner)
    : origin(data), owner(std::move(owner)), elementType(type),
      axisCount(shape.size()) {
  bool isEmpty = rowMajorBytes(type, shape) == 0;
  std::ranges::copy(shape, extents);
  if (strides.empty()) {
    setRowMajorStrides(shape, steps);
  } else {
    checkStrides(shape, strides);
    std::ranges::copy(strides, steps);
  }
  if (!data && !isEmpty)
    fail("a tensor of shape {} has null data", shape);
}

Tensor::Tensor(const void *data, DType type, Dims shape, Dims strides,
               std::shared_ptr<const void> owner)
    : Tensor(const_cast<void *>(data), type, shape, strides, std::move(owner)) {
  writable = false;
}

Tensor Tensor::empty(DType type, Dims shape) {
  std::shared_ptr<void> memory = allocate(rowMajorBytes(type, shape));
  void *data = memory.get();
  return {data, type, shape, {}, std::move(memory)};
}

Tensor Tensor::onGPU(int ordinal) const {
  if (ordinal < 0)
    fail("there is no GPU {}; they are counted from 0", ordinal);
  Tensor view = *this;
  view.device = ordinal;
  return view;
}

int64_t Tensor::elementCount() const {
  return std::reduce(extents, extents + axisCount, int64_t{1},
                     std::multiplies());
}

void Tensor::requireType(DType wanted) const {
  if (wanted != elementType)
    fail("the tensor holds {}, not {}", toString(elementType),
         toString(wanted));
}

} // namespace attn
