#include "Reference/Storage.h"

#include "llvm/ADT/APFloat.h"

#include <algorithm>
#include <cstring>

namespace attn::reference {
namespace {

/// A float of 16 bits.
template <const llvm::fltSemantics &(*semantics)()>
struct Half {
  Half() = default;
  explicit Half(double value) {
    llvm::APFloat number(value);
    bool losesInfo;
    number.convert(semantics(), llvm::APFloat::rmNearestTiesToEven, &losesInfo);
    bits = number.bitcastToAPInt().getZExtValue();
  }
  explicit operator double() const {
    return llvm::APFloat(semantics(), llvm::APInt(16, bits)).convertToDouble();
  }
  uint16_t bits;
};

} // namespace

/// Calls `visit` with a value of the C++ type that `type` is stored as.
template <typename Visitor>
static auto withStorageType(DType type, Visitor visit) {
  switch (type) {
  case DType::F32:
    return visit(float());
  case DType::BF16:
    return visit(Half<llvm::APFloat::BFloat>());
  case DType::F16:
    return visit(Half<llvm::APFloat::IEEEhalf>());
  case DType::F64:
    return visit(double());
  case DType::I8:
    return visit(int8_t());
  case DType::Bool:
  case DType::U8:
    return visit(uint8_t());
  case DType::I32:
    return visit(int32_t());
  case DType::I64:
    return visit(int64_t());
  }
  llvm_unreachable("every DType is handled");
}

Flagged load(const void *data, int64_t offset, DType type) {
  return withStorageType(type, [&]<typename T>(T stored) -> Flagged {
    // The caller's memory need not be aligned.
    std::memcpy(&stored,
                static_cast<const char *>(data) + offset * int64_t{sizeof(T)},
                sizeof(T));
    if constexpr (std::is_integral_v<T>)
      return type == DType::Bool ? int64_t{stored != 0} : int64_t{stored};
    else
      return static_cast<double>(stored);
  });
}

void store(void *data, int64_t offset, DType type, Flagged element) {
  withStorageType(type, [&]<typename T>(T stored) {
    if constexpr (std::is_integral_v<T>)
      stored =
          std::clamp<int64_t>(element.integer, std::numeric_limits<T>::min(),
                              std::numeric_limits<T>::max());
    else
      stored = static_cast<T>(element.real);
    std::memcpy(static_cast<char *>(data) + offset * int64_t{sizeof(T)},
                &stored, sizeof(T));
  });
}

Flagged roundTo(DType type, Flagged element) {
  int64_t widest;
  store(&widest, 0, type, element);
  Flagged rounded = load(&widest, 0, type).after(element);
  rounded.terms = element.terms;
  return rounded;
}

} // namespace attn::reference
