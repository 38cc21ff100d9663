#include "Runtime/Tensor/Layout.h"

#include "Runtime/Fail.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace attn {
namespace {

/// Far beyond any address space, yet small enough that sums of a few byte
/// offsets cannot overflow.
constexpr int64_t maxElements = int64_t{1} << 56;

/// The numbers Σ nᵢ·strideᵢ with 0 ≤ nᵢ ≤ countᵢ.
class Offsets {
public:
  void add(int64_t stride, int64_t count) {
    if (count == 0 || stride == 0)
      return;
    stride = std::abs(stride);
    Progression *end = steps.data() + size;
    Progression *place = std::ranges::lower_bound(
        steps.data(), end, stride, std::greater(), &Progression::stride);
    if (place == end || place->stride != stride) {
      std::copy_backward(place, end, end + 1);
      *place = {stride, 0};
      ++size;
    }
    place->count += count;
  }

  /// The problem is NP-hard, but strides that nest leave a choice or two at
  /// each step. For the rest, a search that runs too long answers yes.
  bool contains(int64_t target) const {
    int64_t budget = 100'000;
    return search(0, target, budget);
  }

private:
  struct Progression {
    int64_t stride, count;
  };

  bool search(size_t first, int64_t target, int64_t &budget) const {
    if (first == size)
      return target == 0;
    auto [stride, count] = steps[first];
    int64_t rest = 0, divisor = stride;
    for (size_t i = first + 1; i < size; ++i) {
      rest += steps[i].stride * steps[i].count;
      divisor = std::gcd(divisor, steps[i].stride);
    }
    if (target < 0 || target % divisor != 0)
      return false;
    for (int64_t n = std::min(count, target / stride);
         n >= 0 && target - n * stride <= rest; --n)
      if (--budget < 0 || search(first + 1, target - n * stride, budget))
        return true;
    return false;
  }

  /// Longest stride first.
  std::array<Progression, 2 * ATTN_MAX_RANK + 1> steps = {};
  size_t size = 0;
};

} // namespace

std::span<std::byte> getFootprint(const Tensor &tensor) {
  if (tensor.elementCount() == 0)
    return {};
  int64_t width = bytesPerElement(tensor.type()), begin = 0, end = width;
  for (size_t axis = 0; axis < tensor.rank(); ++axis) {
    int64_t reach = (tensor.shape()[axis] - 1) * tensor.strides()[axis] * width;
    (reach < 0 ? begin : end) += reach;
  }
  auto *origin = static_cast<std::byte *>(tensor.data());
  return {origin + begin, origin + end};
}

int64_t rowMajorBytes(DType type, Tensor::Dims shape) {
  if (shape.size() > ATTN_MAX_RANK)
    fail("a tensor has {} axes, but the limit is {}", shape.size(),
         int{ATTN_MAX_RANK});
  int64_t count = 1;
  bool isEmpty = false;
  for (int64_t extent : shape) {
    if (extent < 0)
      fail("the shape {} has a negative size", shape);
    isEmpty |= extent == 0;
    if (__builtin_mul_overflow(count, std::max<int64_t>(extent, 1), &count) ||
        count > maxElements)
      fail("the shape {} is too large", shape);
  }
  return isEmpty ? 0 : count * bytesPerElement(type);
}

void setRowMajorStrides(Tensor::Dims shape, int64_t *strides) {
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
}

void checkStrides(Tensor::Dims shape, Tensor::Dims strides) {
  if (strides.size() != shape.size())
    fail("the shape {} and the strides {} differ in length", shape, strides);
  double reach = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    reach += std::abs(static_cast<double>(strides[axis])) *
             static_cast<double>(std::max<int64_t>(shape[axis] - 1, 0));
  if (reach > static_cast<double>(maxElements))
    fail("the strides {} are too large for the shape {}", strides, shape);
}

bool overlap(const Tensor &a, const Tensor &b) {
  std::span<std::byte> inA = getFootprint(a), inB = getFootprint(b);
  int64_t gap = reinterpret_cast<intptr_t>(inB.data()) -
                reinterpret_cast<intptr_t>(inA.data());
  if (inA.empty() || inB.empty() || gap >= std::ssize(inA) ||
      -gap >= std::ssize(inB))
    return false;
  // Walking up from a's first byte and down from b's last, can the two meet?
  Offsets offsets;
  for (const Tensor *tensor : {&a, &b}) {
    int64_t width = bytesPerElement(tensor->type());
    offsets.add(1, width - 1);
    for (size_t axis = 0; axis < tensor->rank(); ++axis)
      if (tensor->shape()[axis] > 1)
        offsets.add(tensor->strides()[axis] * width, tensor->shape()[axis] - 1);
  }
  return offsets.contains(gap + std::ssize(inB) - 1);
}

bool overlapsItself(const Tensor &tensor) {
  if (tensor.elementCount() == 0)
    return false;
  // Can a move of one or more along an axis be undone along the earlier axes?
  // Those moves go either way, so they are counted from `centre`.
  Offsets earlier;
  int64_t centre = 0;
  for (size_t axis = 0; axis < tensor.rank(); ++axis) {
    int64_t count = tensor.shape()[axis] - 1;
    if (count == 0)
      continue;
    int64_t stride = std::abs(tensor.strides()[axis]);
    Offsets moves = earlier;
    moves.add(stride, count - 1);
    if (moves.contains(centre - stride))
      return true;
    earlier.add(stride, 2 * count);
    centre += stride * count;
  }
  return false;
}

bool isSameView(const Tensor &a, const Tensor &b) {
  if (a.data() != b.data() || a.type() != b.type() ||
      !std::ranges::equal(a.shape(), b.shape()))
    return false;
  for (size_t axis = 0; axis < a.rank(); ++axis)
    if (a.shape()[axis] > 1 && a.strides()[axis] != b.strides()[axis])
      return false;
  return true;
}

} // namespace attn
