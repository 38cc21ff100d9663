#include "Fusion/Element.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace attn::fusion {

void Element::absorb(const Element &other, const Expr &where) {
  if (!other.live.is(true))
    live = live & (other.live | !where);
  for (const FaultTest &fault : other.faults) {
    Expr condition = fault.condition & where;
    auto *same = llvm::find_if(faults, [&](const FaultTest &own) {
      return own.message == fault.message;
    });
    if (same == faults.end())
      faults.push_back({condition, fault.message});
    else
      same->condition = same->condition | condition;
  }
}

Expr Element::isPresent() const {
  Expr present = live;
  for (const FaultTest &fault : faults)
    present = present & !fault.condition;
  return present;
}

Element select(const Expr &condition, const Element &a, const Element &b) {
  Element chosen;
  // As logic, a predicate is plain to the tile classifier.
  bool isLogic = a.value.getEmitter() && a.value.getType().isInteger(1);
  if (isLogic && a.value.is(true))
    chosen.value = condition | b.value;
  else if (isLogic && b.value.is(false))
    chosen.value = condition & a.value;
  else
    chosen.value = select(condition, a.value, b.value);
  chosen.absorb(a, condition);
  chosen.absorb(b, !condition);
  return chosen;
}

static Expr truncateToInteger(Emitter &b, const Expr &x) {
  constexpr double limit = 0x1p63;
  Expr inRange = (x > -limit) & (x < limit);
  Expr whole = b.make<arith::FPToSIOp>(b.getI64Type(), select(inRange, x, 0.0));
  return select(x >= limit, INT64_MAX, select(x <= -limit, INT64_MIN, whole));
}

Expr convert(Emitter &b, const Expr &value, Type type) {
  Value from = b.value(value, type);
  Type fromType = from.getType();
  if (fromType == type)
    return b(from);
  if (type.isInteger(1))
    return !equal(value, 0);
  if (fromType.isInteger(1))
    return select(value, b.constant(1, type), 0);
  if (fromType.isInteger())
    return b.make<arith::SIToFPOp>(type, from);
  if (type.isInteger())
    return truncateToInteger(b, value);
  if (type.getIntOrFloatBitWidth() > fromType.getIntOrFloatBitWidth())
    return b.make<arith::ExtFOp>(type, from);
  // Only f32 has a quick way to the 16-bit types.
  if (fromType.isF64() && !type.isF32())
    from = convert(b, value, b.getF32Type()).getValue();
  return b.make<arith::TruncFOp>(type, from);
}

Expr fromStorage(Emitter &b, const Expr &stored, DType type) {
  if (type == DType::Bool)
    return convert(b, stored, b.getI1Type());
  if (type == DType::U8)
    return b.make<arith::ExtUIOp>(b.getI64Type(), stored);
  return isFloatingPoint(type) ? toReal(b, stored)
                               : b.indexCast(stored, b.getI64Type());
}

Expr toStorage(Emitter &b, Expr value, DType type, Type stored) {
  if (type == DType::Bool)
    return convert(b, convert(b, value, b.getI1Type()), stored);
  if (!stored.isInteger() || type == DType::I64)
    return convert(b, value, stored);
  unsigned bits = stored.getIntOrFloatBitWidth();
  int64_t lowest = type == DType::U8 ? 0 : llvm::minIntN(bits);
  int64_t highest = type == DType::U8 ? UINT8_MAX : llvm::maxIntN(bits);
  value = min(max(convert(b, value, b.getI64Type()), lowest), highest);
  return b.make<arith::TruncIOp>(stored, value);
}

} // namespace attn::fusion
