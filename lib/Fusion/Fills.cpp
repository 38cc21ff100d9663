#include "Fusion/Fills.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace attn::fusion {

static std::optional<float> getConstant(Value value) {
  APFloat constant(0.0F);
  if (!matchPattern(value, m_ConstantFloat(&constant)))
    return std::nullopt;
  return constant.convertToFloat();
}

static Filled findFill(Emitter &b, Value value, int depth) {
  Filled plain{true, b(value)};
  Operation *op = value.getDefiningOp();
  // Shared operands would make the search exponential.
  constexpr int maxDepth = 8;
  if (!op || depth == maxDepth)
    return plain;
  auto inOperand = [&](unsigned number) {
    return findFill(b, op->getOperand(number), depth + 1);
  };

  if (auto choice = dyn_cast<arith::SelectOp>(op)) {
    std::optional<float> ifTrue = getConstant(choice.getTrueValue());
    std::optional<float> ifFalse = getConstant(choice.getFalseValue());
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
    std::optional<float> scale = getConstant(op->getOperand(1 - scaled));
    Filled x = scale ? inOperand(scaled) : plain;
    if (!scale || x.unfilled.is(true))
      return plain;
    if (isa<arith::MulFOp>(op))
      return {x.unfilled, x.value * *scale, x.fill * *scale};
    return {x.unfilled, x.value / *scale, x.fill / *scale};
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

Filled findFill(Emitter &b, Value value) { return findFill(b, value, 0); }

} // namespace attn::fusion
