// Interval arithmetic over the indices of a tile.

#include "Codegen/Classifier.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace attn {

/// No axis is longer than memory is large.
constexpr unsigned indexBits = 48;

unsigned Classifier::bitsOf(Value value) {
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return APInt(64, *constant, /*isSigned=*/true).getSignificantBits();
  Operation *op = value.getDefiningOp();
  if (isa_and_nonnull<arith::ExtSIOp, arith::ExtUIOp>(op))
    return op->getOperand(0).getType().getIntOrFloatBitWidth();
  // Index arguments are sizes and axes.
  if (auto cast = dyn_cast_if_present<arith::IndexCastOp>(op))
    return bitsOf(cast.getIn());
  return !op && value.getType().isIndex() ? indexBits : 63;
}

Interval Classifier::compute(Value value) {
  if (Expr uniform = scanner.uniforms.find(value); !uniform.isNull())
    return ofUniform(uniform);
  if (isa<BlockArgument>(value))
    return ofAxis(value);
  std::optional<Interval> interval = ofOp(value.getDefiningOp());
  return interval ? *interval : scan(value);
}

Interval Classifier::ofUniform(const Expr &value) {
  if (value.getType().isInteger(1))
    return {value, value};
  Expr wide = widen(value);
  return {wide, wide, bitsOf(value.getValue())};
}

Interval Classifier::ofAxis(Value axis) {
  const Strip &strip = axes.varies(axis, Role::Row) ? rows : columns;
  const AxisGroup &group = *strip.group;
  // An axis covers its whole extent once an earlier axis has moved.
  Expr moved = false;
  for (auto [its, first, last, extent] :
       llvm::zip(group.axes, group.split(strip.begin),
                 group.split(strip.end() - 1), group.extents)) {
    known[its] = {widen(select(moved, 0, first)),
                  widen(select(moved, extent - 1, last)), indexBits};
    moved = moved | (first < last);
  }
  return known[axis];
}

std::optional<Interval> Classifier::ofOp(Operation *op) {
  auto operand = [&](unsigned i) { return bound(op->getOperand(i)); };
  auto monotonic = [&](Expr (*function)(const Expr &, const Expr &)) {
    Interval x = operand(0), y = operand(1);
    return Interval{function(x.low, y.low), function(x.high, y.high),
                    std::max(x.bits, y.bits)};
  };
  Value result = op->getResult(0);
  if (auto choice = dyn_cast<arith::SelectOp>(op))
    return ofSelect(choice);

  if (result.getType().isInteger(1)) {
    if (auto comparison = dyn_cast<arith::CmpIOp>(op))
      return ofComparison(comparison);
    if (isa<arith::AndIOp>(op))
      return monotonic(operator&);
    if (isa<arith::OrIOp>(op))
      return monotonic(operator|);
    if (isa<arith::XOrIOp>(op) && b(op->getOperand(1)).is(true))
      return Interval{!operand(0).high, !operand(0).low};
    return std::nullopt;
  }

  if (!isWide(result) || !llvm::all_of(op->getOperands(), isWide))
    return std::nullopt;
  if (isa<arith::IndexCastOp>(op))
    return operand(0);
  if (isa<arith::MinSIOp>(op))
    return monotonic(min);
  if (isa<arith::MaxSIOp>(op))
    return monotonic(max);
  if (isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
    return ofArithmetic(op);
  if (isa<arith::AndIOp>(op) && !axes.isMatrix(result))
    return ofCommonBits(operand(0), operand(1));
  if (isa<math::AbsIOp>(op)) {
    Interval x = operand(0);
    Expr wraps = equal(x.low, lowest);
    return Interval{select(wraps, lowest, max(max(x.low, 0 - x.high), 0)),
                    select(wraps, highest, max(0 - x.low, x.high)), x.bits};
  }
  return ofDivision(op);
}

/// Bounds `x & y` by the leading bits that all of an interval shares.
Interval Classifier::ofCommonBits(const Interval &x, const Interval &y) {
  auto unknownBits = [&](const Interval &z) {
    Expr differing = z.low ^ z.high;
    Expr shared = b.make<math::CountLeadingZerosOp>(differing | 1);
    return select(equal(differing, 0), 0,
                  b.make<arith::ShRUIOp>(widen(-1), shared));
  };
  Expr xBits = unknownBits(x), yBits = unknownBits(y);
  Expr ones = (x.low - (x.low & xBits)) & (y.low - (y.low & yBits));
  Expr possible = (x.low | xBits) & (y.low | yBits);
  // Unless one is surely not negative, the sign may be among the unknown bits.
  Expr xHigh = select(x.low >= 0, x.high, highest);
  Expr yHigh = select(y.low >= 0, y.high, highest);
  Expr isNatural = (x.low >= 0) | (y.low >= 0);
  return {select(isNatural, ones, lowest),
          select(isNatural, min(possible, min(xHigh, yHigh)), highest)};
}

std::optional<Interval> Classifier::ofComparison(arith::CmpIOp op) {
  // One scan of a comparison says more than the bounds of a matrix would.
  auto isMatrixLoad = [&](Value x) {
    return axes.isMatrix(x) && axes.uses<kernel::LoadOp>(x) && !isWide(x);
  };
  if (op.getLhs().getType().isInteger(1) ||
      llvm::any_of(op.getOperands(), isMatrixLoad))
    return std::nullopt;
  Interval x = bound(op.getLhs()), y = bound(op.getRhs());
  auto same = [&] {
    return Interval{(x.high <= y.low) & (y.high <= x.low),
                    (x.low <= y.high) & (y.low <= x.high)};
  };
  switch (op.getPredicate()) {
  case arith::CmpIPredicate::slt:
    return Interval{x.high < y.low, x.low < y.high};
  case arith::CmpIPredicate::sle:
    return Interval{x.high <= y.low, x.low <= y.high};
  case arith::CmpIPredicate::sgt:
    return Interval{x.low > y.high, x.high > y.low};
  case arith::CmpIPredicate::sge:
    return Interval{x.low >= y.high, x.high >= y.low};
  case arith::CmpIPredicate::eq:
    return same();
  case arith::CmpIPredicate::ne: {
    Interval equality = same();
    return Interval{!equality.high, !equality.low};
  }
  default:
    return std::nullopt;
  }
}

Interval Classifier::ofSelect(arith::SelectOp op) {
  Interval condition = bound(op.getCondition());
  Interval x = bound(op.getTrueValue()), y = bound(op.getFalseValue());
  auto choose = [&](const Expr &ifTrue, const Expr &ifFalse,
                    const Expr &either) {
    return select(condition.low, ifTrue,
                  select(condition.high, either, ifFalse));
  };
  bool boolean = op.getType().isInteger(1);
  return {
      choose(x.low, y.low, boolean ? x.low & y.low : min(x.low, y.low)),
      choose(x.high, y.high, boolean ? x.high | y.high : max(x.high, y.high)),
      std::max(x.bits, y.bits)};
}

Interval Classifier::ofArithmetic(Operation *op) {
  Interval x = bound(op->getOperand(0)), y = bound(op->getOperand(1));
  unsigned bits =
      isa<arith::MulIOp>(op) ? x.bits + y.bits : std::max(x.bits, y.bits) + 1;
  bool mayWrap = bits >= 63;
  if (mayWrap)
    for (Expr *end : {&x.low, &x.high, &y.low, &y.high})
      *end = b.make<arith::ExtSIOp>(b.getIntegerType(128), end->getValue());

  Interval result;
  if (isa<arith::AddIOp>(op)) {
    result = {x.low + y.low, x.high + y.high, bits};
  } else if (isa<arith::SubIOp>(op)) {
    result = {x.low - y.high, x.high - y.low, bits};
  } else {
    Expr p = x.low * y.low, q = x.low * y.high, r = x.high * y.low,
         s = x.high * y.high;
    result = {min(min(p, q), min(r, s)), max(max(p, q), max(r, s)), bits};
  }
  if (!mayWrap)
    return result;
  Expr fits = (result.low >= lowest) & (result.high <= highest);
  auto narrow = [&](const Expr &end) {
    return b.make<arith::TruncIOp>(b.getI64Type(), end);
  };
  return {select(fits, narrow(result.low), lowest),
          select(fits, narrow(result.high), highest)};
}

std::optional<Interval> Classifier::ofDivision(Operation *op) {
  if (!isa<arith::FloorDivSIOp, arith::DivUIOp, arith::RemUIOp, arith::ShRSIOp>(
          op))
    return std::nullopt;
  Expr by = scanner.uniforms.find(op->getOperand(1));
  if (by.isNull())
    return std::nullopt;
  by = widen(by);
  Interval x = bound(op->getOperand(0));
  auto apply = [&](const Expr &end) {
    return b(b.create(b.getLoc(), op->getName().getIdentifier(),
                      {end.getValue(), by.getValue()}, by.getType())
                 ->getResult(0));
  };
  if (isa<arith::ShRSIOp>(op))
    return Interval{apply(x.low), apply(x.high), x.bits};

  Expr valid = by > 0;
  if (!isa<arith::FloorDivSIOp>(op))
    valid = valid & (x.low >= 0);
  by = max(by, 1);
  Interval result{apply(x.low), apply(x.high)};
  if (isa<arith::RemUIOp>(op)) {
    Expr onePeriod = equal(x.low / by, x.high / by);
    result = {select(onePeriod, result.low, 0),
              select(onePeriod, result.high, by - 1)};
  }
  return Interval{select(valid, result.low, lowest),
                  select(valid, result.high, highest)};
}

} // namespace attn
