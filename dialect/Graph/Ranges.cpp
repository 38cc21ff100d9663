#include "Graph/Ranges.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace attn::graph {

using Bound = std::optional<SizeExpr>;

/// Constants stay small enough that no bound is reached by wrapping around.
static Bound checked(const SizeExpr &size) {
  constexpr int64_t limit = int64_t{1} << 24;
  bool isSmall = llvm::all_of(size.getTerms(), [](const SizeExpr::Term &term) {
    return std::abs(term.coefficient) <= limit && term.factors.size() <= 3;
  });
  return size.isValid() && isSmall ? Bound(size) : std::nullopt;
}

static Bound combine(const Bound &x, const Bound &y, auto operation) {
  return x && y ? checked(operation(*x, *y)) : std::nullopt;
}

/// The lesser or greater of two bounds, if the sizes cannot change which it is.
static Bound extreme(const Bound &x, const Bound &y, bool greater) {
  for (const auto &[a, b] : {std::pair(x, y), {y, x}})
    if (Bound gap = combine(a, b, std::minus()); gap && gap->isNeverNegative())
      return greater ? a : b;
  return std::nullopt;
}

bool Ranges::hasBounds(Value value) {
  Range range = get(value);
  return range.low || range.high;
}

bool Ranges::isAtLeastZero(Value value) { return get(value).isAtLeastZero(); }

bool Ranges::isBelow(Value value, const SizeExpr &limit) {
  Bound room = combine(limit - 1, get(value).high, std::minus());
  return room && room->isNeverNegative();
}

/// Whether a test that `matches` must have held for `condition` to.
static bool implies(Value condition,
                    function_ref<bool(arith::CmpIOp)> matches) {
  // `a and b` is a select of b or false.
  while (auto both = condition.getDefiningOp<arith::SelectOp>()) {
    if (!matchPattern(both.getFalseValue(), m_Zero()))
      return false;
    auto last = both.getTrueValue().getDefiningOp<arith::CmpIOp>();
    if (last && matches(last))
      return true;
    condition = both.getCondition();
  }
  auto first = condition.getDefiningOp<arith::CmpIOp>();
  return first && matches(first);
}

bool Ranges::isGuarded(ExtractOp read, unsigned axis) {
  Value subscript = read.getSubscripts()[axis];
  if (auto sum = subscript.getDefiningOp<arith::AddIOp>();
      sum && matchPattern(sum.getRhs(), m_Zero()))
    subscript = sum.getLhs();
  auto isLowerBound = [&](arith::CmpIOp test) {
    return test.getPredicate() == arith::CmpIPredicate::sge &&
           test.getLhs() == subscript && matchPattern(test.getRhs(), m_Zero());
  };
  auto isUpperBound = [&](arith::CmpIOp test) {
    const SizeExpr &extent = shapeOf(read.getTensor())[axis];
    auto size = test.getRhs().getDefiningOp<SizeOp>();
    return test.getPredicate() == arith::CmpIPredicate::slt &&
           test.getLhs() == subscript &&
           (size ? size.getSize() == extent
                 : extent == getConstantIntValue(test.getRhs()).value_or(-1));
  };
  return llvm::all_of(read->getUses(), [&](OpOperand &use) {
    auto choice = dyn_cast<arith::SelectOp>(use.getOwner());
    return choice && use.getOperandNumber() == 1 &&
           implies(choice.getCondition(), isLowerBound) &&
           implies(choice.getCondition(), isUpperBound);
  });
}

bool Ranges::areReadsInRange() {
  for (ExtractOp read : expression.getOps<ExtractOp>())
    for (auto [axis, subscript, extent] :
         llvm::enumerate(read.getSubscripts(), shapeOf(read.getTensor())))
      if (!isa<BlockArgument>(subscript) &&
          !(isAtLeastZero(subscript) && isBelow(subscript, extent)) &&
          !isGuarded(read, axis))
        return false;
  return true;
}

Ranges::Range Ranges::get(Value value) {
  if (known.empty()) {
    for (Value index : expression.getArguments())
      known[index] = compute(index);
    for (Operation &op : expression.front().without_terminator())
      known[op.getResult(0)] = compute(op.getResult(0));
  }
  return known.at(value);
}

Ranges::Range Ranges::computeRead(ExtractOp read) const {
  auto map = read.getTensor().getDefiningOp<MapOp>();
  if (!map || levels == 0 || !read.getType().isInteger(64))
    return {};
  return Ranges(map.getBody(), shapeOf(map), levels - 1)
      .get(getYielded(map.getBody()).front());
}

Ranges::Range Ranges::computeClamp(Operation *op) const {
  Range x = known.at(op->getOperand(0)), y = known.at(op->getOperand(1));
  bool isMax = isa<arith::MaxSIOp>(op);
  Range range{extreme(x.low, y.low, isMax), extreme(x.high, y.high, isMax)};
  // On the side that it clamps, either operand's bound holds. A limit is
  // likelier to be the tight one than what it limits.
  if (x.low && x.low == x.high)
    std::swap(x, y);
  auto side = isMax ? &Range::low : &Range::high;
  if (!(range.*side))
    range.*side = y.*side ? y.*side : x.*side;
  return range;
}

Ranges::Range Ranges::compute(Value value) {
  if (auto index = dyn_cast<BlockArgument>(value))
    return {0, checked(shape[index.getArgNumber()] - 1)};
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return {checked(*constant), checked(*constant)};
  Operation *op = value.getDefiningOp();
  if (auto size = dyn_cast<SizeOp>(op))
    return {checked(size.getSize()), checked(size.getSize())};
  if (auto read = dyn_cast<ExtractOp>(op))
    return computeRead(read);
  if (isa<arith::MinSIOp, arith::MaxSIOp>(op))
    return computeClamp(op);
  if (!isa<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::FloorDivSIOp,
           arith::RemSIOp>(op))
    return {};

  Range x = known.at(op->getOperand(0)), y = known.at(op->getOperand(1));
  // Without both bounds, the arithmetic might wrap.
  if (!x.low || !x.high || !y.low || !y.high)
    return {};
  auto both = [](const Bound &low, const Bound &high) {
    return low && high ? Range{low, high} : Range{};
  };
  if (isa<arith::AddIOp>(op))
    return both(combine(x.low, y.low, std::plus()),
                combine(x.high, y.high, std::plus()));
  if (isa<arith::SubIOp>(op))
    return both(combine(x.low, y.high, std::minus()),
                combine(x.high, y.low, std::minus()));
  if (isa<arith::MulIOp>(op) && x.isKnownSize())
    std::swap(x, y);
  if (!y.isKnownSize())
    return {};
  if (isa<arith::MulIOp>(op))
    return both(combine(x.low, y.low, std::multiplies()),
                combine(x.high, y.low, std::multiplies()));

  // If x ranges over whole periods, then there is a period, and it is not zero.
  Bound periods = combine(*x.high + 1, y.low, std::divides());
  bool isWhole =
      periods && x.isAtLeastZero() && periods->getDivisor() == SizeExpr::Term();
  if (isa<arith::RemSIOp>(op))
    return {0, isWhole || (*y.low - 1).isNeverNegative() ? *y.low - 1 : *y.low};
  if (!x.isAtLeastZero())
    return {};
  return {0, isWhole ? *periods - 1 : x.high};
}

} // namespace attn::graph
