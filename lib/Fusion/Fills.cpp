// The consumer of a sweep, with the fills of masks brought to where they let
// tiles be skipped.

#include "Fusion/KernelBuilder.h"

#include "Codegen/Math.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace attn::fusion {

/// A float seen as `select(unfilled, value, fill)` for a constant fill.
struct Filled {
  Expr unfilled = true;
  Expr value;
  double fill = 0;
};

static std::optional<double> getConstant(Value value) {
  APFloat constant(0.0F);
  if (!matchPattern(value, m_ConstantFloat(&constant)))
    return std::nullopt;
  return constant.convertToDouble();
}

/// Brings a fill out from under scales, further masks and, if it is -inf,
/// biases. Tiles can be skipped only for a fill that is outermost.
static Filled liftFill(Emitter &b, Value value, int depth = 0) {
  Filled plain{true, b(value)};
  Operation *op = value.getDefiningOp();
  // Shared operands would make the search exponential.
  constexpr int maxDepth = 8;
  if (!op || depth == maxDepth)
    return plain;
  auto inOperand = [&](unsigned number) {
    return liftFill(b, op->getOperand(number), depth + 1);
  };

  if (auto choice = dyn_cast<arith::SelectOp>(op)) {
    std::optional<double> ifTrue = getConstant(choice.getTrueValue());
    std::optional<double> ifFalse = getConstant(choice.getFalseValue());
    if (!ifTrue && !ifFalse)
      return plain;
    bool fillsIfTrue = !ifFalse || (ifTrue && *ifTrue < *ifFalse);
    Expr condition = b(choice.getCondition());
    Filled outer{fillsIfTrue ? !condition : condition,
                 b(op->getOperand(fillsIfTrue ? 2 : 1)),
                 fillsIfTrue ? *ifTrue : *ifFalse};
    Filled inner = inOperand(fillsIfTrue ? 2 : 1);
    if (inner.fill == outer.fill)
      return {outer.unfilled & inner.unfilled, inner.value, outer.fill};
    return outer;
  }

  if (isa<arith::MulFOp, arith::DivFOp>(op)) {
    unsigned scaled = isa<arith::MulFOp>(op) && getConstant(op->getOperand(0));
    std::optional<double> scale = getConstant(op->getOperand(1 - scaled));
    Filled x = scale ? inOperand(scaled) : plain;
    if (!scale || x.unfilled.is(true))
      return plain;
    auto rounded = [&](double fill) {
      return b.getFloatAttr(value.getType(), fill).getValueAsDouble();
    };
    if (isa<arith::MulFOp>(op))
      return {x.unfilled, x.value * *scale, rounded(x.fill * *scale)};
    return {x.unfilled, x.value / *scale, rounded(x.fill / *scale)};
  }

  if (isa<arith::AddFOp, arith::SubFOp>(op)) {
    Filled sides[] = {inOperand(0), inOperand(1)};
    bool subtracts = isa<arith::SubFOp>(op);
    for (unsigned side : {0, 1})
      if (sides[side].fill != (side && subtracts ? INFINITY : -INFINITY))
        sides[side] = {true, b(op->getOperand(side))};
    Expr unfilled = sides[0].unfilled & sides[1].unfilled;
    if (!unfilled.is(true))
      return {unfilled,
              subtracts ? sides[0].value - sides[1].value
                        : sides[0].value + sides[1].value,
              -INFINITY};
  }
  return plain;
}

//===----------------------------------------------------------------------===//
// Low fills under a weight
//===----------------------------------------------------------------------===//

/// Whether `x` and `y` are the same few ops on the same values.
static bool areSame(Value x, Value y, int levels = 8) {
  Operation *left = x.getDefiningOp(), *right = y.getDefiningOp();
  return x == y || (left && right && levels > 0 &&
                    OperationEquivalence::isEquivalentTo(
                        left, right,
                        [&](Value a, Value c) {
                          return success(areSame(a, c, levels - 1));
                        },
                        nullptr, OperationEquivalence::IgnoreLocations));
}

static bool implies(Value premise, Value conclusion, int levels = 4) {
  auto both = premise.getDefiningOp<arith::AndIOp>();
  return areSame(premise, conclusion) ||
         (both && levels > 0 &&
          llvm::any_of(both.getOperands(), [&](Value part) {
            return implies(part, conclusion, levels - 1);
          }));
}

/// A test of just a row or a column for whether `term` is zero where `choice`
/// gives its fill.
static Expr isZeroWhereFilled(Emitter &b, const kernel::AxisInfo &axes,
                              Value term, arith::SelectOp choice) {
  DenseSet<Value> needed;
  axes.walkBack(term, [&](Value part) {
    needed.insert(part);
    return part != choice;
  });
  IRMapping filled;
  filled.map(choice, choice.getFalseValue());
  auto changes = [&](Value value) { return filled.contains(value); };
  for (Operation *op = choice; op != term.getDefiningOp();) {
    op = op->getNextNode();
    if (op->getNumResults() == 1 && needed.contains(op->getResult(0)) &&
        llvm::any_of(op->getOperands(), changes))
      b.clone(*op, filled);
  }

  SetVector<Value> factors;
  factors.insert(term);
  for (size_t i = 0; i < factors.size(); ++i) {
    Value factor = filled.lookupOrNull(factors[i]);
    if (factor && !axes.uses<kernel::DotOp>(factor) && !axes.isMatrix(factor))
      return equal(b(factor), 0.0);
    if (auto product = factors[i].getDefiningOp<arith::MulFOp>())
      factors.insert_range(product.getOperands());
  }
  return false;
}

/// Narrows `live`, the predicate of a sum of `term`. A softmax's weight is zero
/// where its score is a very low fill, unless that is so of its whole row.
static Expr skipLowFills(Emitter &b, const kernel::AxisInfo &axes, Value term,
                         Expr live) {
  SmallVector<arith::SelectOp> choices;
  axes.walkBack(term, [&](Value part) {
    auto choice = part.getDefiningOp<arith::SelectOp>();
    if (choice && part.getType() == b.getRealType() &&
        getConstant(choice.getFalseValue()).value_or(0) <= lowFill &&
        !axes.uses<kernel::DotOp>(choice.getCondition()))
      choices.push_back(choice);
    return !part.getDefiningOp<kernel::DotOp>();
  });
  for (arith::SelectOp choice : choices)
    if (!live.getValue() || !implies(live.getValue(), choice.getCondition()))
      live = live & (b(choice.getCondition()) |
                     !isZeroWhereFilled(b, axes, term, choice));
  return live;
}

kernel::AccumulateOp KernelBuilder::accumulate(Combiner combiner,
                                               const Element &term,
                                               Value factor, Value value) {
  Expr plain = toReal(b, term.value);
  Filled filled = liftFill(b, plain.getValue());
  // No tile can be ruled out by the very scores that it would hold. Nor does
  // it pay to compare a tile's floats, if there are no products to spare.
  Value condition = filled.unfilled.getValue();
  if (axes.uses<kernel::DotOp>(condition) ||
      (axes.uses<arith::CmpFOp>(condition) && !value &&
       !axes.uses<kernel::DotOp>(plain.getValue())))
    filled = {true, plain};
  // A fill that adds nothing is as good as exclusion.
  bool isNeutral = filled.fill == (combiner == Combiner::Sum ? 0 : -INFINITY);
  Expr live = isNeutral ? term.live & filled.unfilled : term.live;
  if (combiner == Combiner::Sum)
    live = skipLowFills(b, axes, filled.value.getValue(), live);
  Expr converted =
      isNeutral ? filled.value
                : attn::select(filled.unfilled, filled.value, filled.fill);
  return kernel::AccumulateOp::create(b, combiner, converted.getValue(),
                                      getGuard({}, live), factor, value);
}

} // namespace attn::fusion
