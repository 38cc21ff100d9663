#include "Elements.h"

#include <llvm/ADT/APFloat.h>

namespace attn::run {
namespace {

using llvm::APFloat;

/// An element of a 16-bit float type, which C++20 lacks.
template <const llvm::fltSemantics &(*Semantics)()>
class Float16 {
public:
  explicit Float16(double value) {
    APFloat number(value);
    bool isInexact = false;
    number.convert(Semantics(), APFloat::rmNearestTiesToEven, &isInexact);
    bits = number.bitcastToAPInt().getZExtValue();
  }
  explicit operator double() const {
    return APFloat(Semantics(), llvm::APInt(16, bits)).convertToDouble();
  }

private:
  uint16_t bits;
};

/// Calls `visit` with a typed pointer to the elements.
template <typename Visitor>
auto withElements(const Tensor &tensor, Visitor visit) {
  void *data = tensor.data();
  switch (tensor.type()) {
  case DType::F32:
    return visit(static_cast<float *>(data));
  case DType::BF16:
    return visit(static_cast<Float16<APFloat::BFloat> *>(data));
  case DType::F16:
    return visit(static_cast<Float16<APFloat::IEEEhalf> *>(data));
  case DType::F64:
    return visit(static_cast<double *>(data));
  case DType::Bool:
  case DType::U8:
    return visit(static_cast<uint8_t *>(data));
  case DType::I8:
    return visit(static_cast<int8_t *>(data));
  case DType::I32:
    return visit(static_cast<int32_t *>(data));
  case DType::I64:
    return visit(static_cast<int64_t *>(data));
  }
  llvm_unreachable("unknown element type");
}

} // namespace

double loadElement(const Tensor &tensor, int64_t index) {
  double value = withElements(tensor, [&](auto *elements) {
    return static_cast<double>(elements[index]);
  });
  return tensor.type() == DType::Bool && value != 0 ? 1 : value;
}

void storeElement(const Tensor &tensor, int64_t index, double value) {
  withElements(tensor, [&]<typename T>(T *elements) {
    elements[index] = static_cast<T>(value);
  });
}

std::span<char> getBytes(const Tensor &tensor) {
  return {static_cast<char *>(tensor.data()),
          static_cast<size_t>(tensor.elementCount() *
                              bytesPerElement(tensor.type()))};
}

} // namespace attn::run
