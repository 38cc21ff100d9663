#ifndef ATTN_TENSOR_H
#define ATTN_TENSOR_H

#include "attn/DType.h"
#include "attn/Span.h"
#include "attn/abi.h"

#include <concepts>
#include <memory>
#include <optional>
#include <string_view>
#include <type_traits>

struct DLManagedTensor;

namespace attn {

/// A C++ type that has a DType. Half-precision data goes through `void *`.
template <typename T, typename U = std::remove_const_t<T>>
concept Element = std::same_as<U, float> || std::same_as<U, double> ||
                  std::same_as<U, bool> || std::same_as<U, std::int8_t> ||
                  std::same_as<U, std::uint8_t> ||
                  (std::signed_integral<U> && sizeof(U) >= 4 && sizeof(U) <= 8);

template <Element T>
constexpr DType dtypeOf() {
  if constexpr (std::is_floating_point_v<T>)
    return sizeof(T) == 4 ? DType::F32 : DType::F64;
  else if constexpr (std::same_as<const T, const bool>)
    return DType::Bool;
  else if constexpr (sizeof(T) == 1)
    return std::is_signed_v<T> ? DType::I8 : DType::U8;
  else
    return sizeof(T) == 4 ? DType::I32 : DType::I64;
}

/// A strided view of memory, which it may share ownership of. Copies see the
/// same elements.
class Tensor {
public:
  using Dims = Span<std::int64_t>;

  /// Views `data`, the element at index zero. Strides count elements and may
  /// be zero or negative; without them the layout is row-major. `owner` lives
  /// as long as any copy of the tensor.
  Tensor(void *data, DType type, Dims shape, Dims strides = {},
         std::shared_ptr<const void> owner = {});
  /// The same for memory that a kernel must not write.
  Tensor(const void *data, DType type, Dims shape, Dims strides = {},
         std::shared_ptr<const void> owner = {});
  template <Element T>
  Tensor(T *data, Dims shape, Dims strides = {},
         std::shared_ptr<const void> owner = {})
      : Tensor(data, dtypeOf<T>(), shape, strides, std::move(owner)) {}

  /// A tensor of rank 0 that holds a copy of `scalar`.
  template <Element T>
  Tensor(T scalar) : Tensor(empty(dtypeOf<T>(), {})) {
    *data<T>() = scalar;
  }

  /// Allocates a row-major tensor and leaves its elements unset.
  static Tensor empty(DType type, Dims shape);

  /// Takes over `managed`, unless it throws. To view a plain DLTensor, wrap it
  /// in a DLManagedTensor with no deleter, which need not outlive the call.
  static Tensor fromDLPack(DLManagedTensor *managed);
  /// Shares the elements until the receiver calls the deleter.
  DLManagedTensor *toDLPack() const;

  /// The same view, with its memory declared to be on this CUDA device.
  Tensor onGPU(int ordinal = 0) const;
  /// The CUDA device that holds the elements, unless the host does.
  std::optional<int> gpu() const { return device; }

  DType type() const { return elementType; }
  std::size_t rank() const { return axisCount; }
  Dims shape() const { return std::span(extents, axisCount); }
  Dims strides() const { return std::span(steps, axisCount); }
  std::int64_t elementCount() const;
  bool isWritable() const { return writable; }

  void *data() const { return origin; }
  /// Throws unless the elements are of type T.
  template <Element T>
  T *data() const {
    requireType(dtypeOf<T>());
    return static_cast<T *>(origin);
  }

private:
  void requireType(DType wanted) const;

  void *origin;
  std::shared_ptr<const void> owner;
  DType elementType;
  bool writable = true;
  std::optional<int> device;
  std::size_t axisCount;
  std::int64_t extents[ATTN_MAX_RANK] = {};
  std::int64_t steps[ATTN_MAX_RANK] = {};
};

/// A tensor passed to a kernel by position, `q`, or by name, `{"q", q}`.
struct Argument {
  template <std::convertible_to<Tensor> T>
  Argument(T &&tensor) : tensor(std::forward<T>(tensor)) {}
  Argument(std::string_view name, Tensor tensor)
      : name(name), tensor(std::move(tensor)) {}

  std::string_view name;
  Tensor tensor;
};

using Arguments = Span<Argument>;

} // namespace attn

#endif // ATTN_TENSOR_H
