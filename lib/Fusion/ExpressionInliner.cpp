#include "Codegen/Math.h"
#include "Fusion/Inliner.h"
#include "Graph/Ranges.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

#include <fmt/format.h>

using namespace mlir;
using namespace attn::graph;

namespace attn::fusion {

/// Evaluates one expression of a graph op at a position, giving the language's
/// meaning to the ops that upstream leaves undefined at their edges.
class ExpressionInliner {
public:
  struct Scalar {
    Element element;
    /// Whether the indices that this was computed from are in range.
    Expr valid = true;
  };

  ExpressionInliner(Inliner &inliner, Region &expression, Value domain,
                    ArrayRef<Index> indices, Value unit = {})
      : inliner(inliner), b(inliner.b), expression(expression),
        shape(shapeOf(domain)), indices(indices), ranges(expression, shape) {
    if (unit)
      values[unit] = {{b.constant(1, b.getRealType())}};
    // In order, since recursion would take stack for every term.
    for (Operation &op : expression.front().without_terminator())
      evaluate(op.getResult(0));
  }

  Scalar evaluate(Value value);
  Indices getIndices(Value tensor, ValueRange subscripts, Element &effects,
                     ExtractOp read = {});

private:
  Expr apply(Operation *op, ArrayRef<Expr> operands);
  Expr divide(Operation *op, const Expr &x, const Expr &y);

  Inliner &inliner;
  Emitter &b;
  Region &expression;
  ArrayRef<SizeExpr> shape;
  ArrayRef<Index> indices;
  Ranges ranges;
  DenseMap<Value, Scalar> values;
};

Element Inliner::evaluate(Region &expression, Value domain,
                          ArrayRef<Index> indices, Value unit) {
  ExpressionInliner inner(*this, expression, domain, indices, unit);
  return inner.evaluate(getYielded(expression).front()).element;
}

Indices Inliner::evaluateSubscripts(Region &expression, Value domain,
                                    ArrayRef<Index> indices, Value tensor,
                                    Element &effects) {
  ExpressionInliner inner(*this, expression, domain, indices);
  return inner.getIndices(tensor, getYielded(expression), effects);
}

Indices ExpressionInliner::getIndices(Value tensor, ValueRange subscripts,
                                      Element &effects, ExtractOp read) {
  KernelBuilder &kernel = inliner.kernel;
  Indices result;
  for (auto [axis, subscript, extent] :
       llvm::enumerate(subscripts, shapeOf(tensor))) {
    auto bare = dyn_cast<BlockArgument>(subscript);
    if (bare && shape[bare.getArgNumber()] == extent) {
      result.push_back(indices[bare.getArgNumber()]);
      continue;
    }
    Scalar scalar = evaluate(subscript);
    Expr position = b.toIndex(scalar.element.value);
    Expr inRange = true;
    if (!ranges.isAtLeastZero(subscript))
      inRange = position >= 0;
    if (!ranges.isBelow(subscript, extent))
      inRange = inRange & (position < kernel.getSize(extent));
    effects.absorb(scalar.element);
    if (!inRange.is(true) && !(read && Ranges::isGuarded(read, axis))) {
      Operation *user = expression.getParentOp();
      std::string message =
          fmt::format("{}: an index into axis {} of {} is out of range in {}",
                      describeLocation(user->getLoc()), axis,
                      nameOf(tensor).substr(1), nameOf(user->getResult(0)));
      effects.absorb({{}, true, {{!inRange, message}}});
    }
    result.push_back(
        kernel.makeIndex(position, extent, scalar.valid & inRange));
  }
  return result;
}

ExpressionInliner::Scalar ExpressionInliner::evaluate(Value value) {
  if (auto found = values.find(value); found != values.end())
    return found->second;
  Scalar result;
  Operation *op = value.getDefiningOp();
  if (!op) {
    const Index &index = indices[cast<BlockArgument>(value).getArgNumber()];
    result = {{b.indexCast(inliner.kernel.flatten(index), value.getType())},
              index.valid};
  } else if (auto size = dyn_cast<SizeOp>(op)) {
    result = {
        {b.indexCast(inliner.kernel.getSize(size.getSize()), value.getType())}};
  } else if (auto read = dyn_cast<ExtractOp>(op)) {
    Element effects;
    Indices at =
        getIndices(read.getTensor(), read.getSubscripts(), effects, read);
    Element element = inliner.lookUp(read.getTensor(), at);
    bool hasBounds = value.getType().isInteger(64) && ranges.hasBounds(value);
    Expr inRange = true;
    if (!effects.faults.empty() || hasBounds)
      for (const Index &index : at)
        inRange = inRange & index.valid;
    // What lies at a bad index adds no fault of its own, and has no bounds.
    inliner.kernel.keepWhereFaulty(element, effects);
    effects.absorb(element, inRange);
    effects.value = element.value;
    result = {effects, hasBounds ? inRange : true};
  } else if (auto test = dyn_cast<PresentOp>(op)) {
    Element tested = evaluate(test.getOperand()).element;
    // A sweep's body cannot see the faults of single terms of a dot.
    llvm::erase_if(tested.faults, [&](const FaultTest &fault) {
      return inliner.inBody && inliner.kernel.axes.varies(
                                   fault.condition.getValue(), Role::Depth);
    });
    result = {{b.constant(tested.isPresent(), b.getI1Type())}};
  } else {
    auto operands = llvm::map_to_vector(op->getOperands(),
                                        [&](Value x) { return evaluate(x); });
    bool isLazy = isa<arith::SelectOp>(op);
    if (isLazy) {
      result.element = select(operands[0].element.value, operands[1].element,
                              operands[2].element);
      inliner.kernel.keepWhereFaulty(result.element, operands[0].element);
    } else {
      result.element.value =
          apply(op, llvm::map_to_vector(
                        operands, [](auto &x) { return x.element.value; }));
    }
    for (const Scalar &operand : ArrayRef(operands).take_front(isLazy ? 1 : 2))
      result.element.absorb(operand.element);
    for (const Scalar &operand : operands)
      result.valid = result.valid & operand.valid;
  }
  return values[value] = result;
}

/// `div` and `mod` round down, and give zero when dividing by zero.
Expr ExpressionInliner::divide(Operation *op, const Expr &x, const Expr &y) {
  bool wantsQuotient = isa<arith::FloorDivSIOp>(op);
  Expr byZero = equal(y, 0);
  if (ranges.isAtLeastZero(op->getOperand(0)) &&
      ranges.isAtLeastZero(op->getOperand(1)))
    return wantsQuotient ? attn::select(byZero, 0, x / max(y, 1))
                         : x % max(y, 1);
  // Dividing the lowest integer by -1 would trap.
  Expr negates = equal(y, -1);
  Expr safe = attn::select(byZero | negates, 1, y);
  Expr quotient = b.make<arith::FloorDivSIOp>(x, safe);
  if (!wantsQuotient)
    return x - quotient * safe;
  return attn::select(byZero, 0, attn::select(negates, 0 - x, quotient));
}

Expr ExpressionInliner::apply(Operation *op, ArrayRef<Expr> operands) {
  Type type = inCall(b, op->getResult(0).getType());
  if (isa<arith::ConstantOp>(op) && type.isF64())
    return b.constant(cast<FloatAttr>(getExactValue(op)).getValueAsDouble(),
                      type);
  if (isa<ToF32Op>(op))
    return convert(b, convert(b, operands[0], b.getF32Type()), type);
  // In an f64 call, a cast between f32 and f64 has nothing to do.
  if (isa<arith::ExtFOp>(op) && operands[0].getType() == type)
    return operands[0];
  SmallVector<Value> inputs =
      llvm::map_to_vector(operands, [](const Expr &x) { return x.getValue(); });
  if (isa<arith::FloorDivSIOp, arith::RemSIOp>(op))
    return divide(op, operands[0], operands[1]);
  if (isa<arith::ShLIOp, arith::ShRSIOp>(op))
    inputs[1] = min(max(operands[1], 0), 63).getValue();
  // A derivative excludes a score of -inf so, as its softmax did.
  if (auto compare = dyn_cast<arith::CmpFOp>(op);
      compare && compare.getPredicate() == arith::CmpFPredicate::UNE &&
      matchPattern(inputs[1], m_NegInfFloat()))
    return !inliner.isLowest(operands[0]);
  if (isa<SigmoidOp>(op))
    return 1.0 / (1.0 + b.make<math::ExpOp>(b.make<arith::NegFOp>(inputs[0])));
  if (isa<WeightOp>(op))
    return convert(
        b, weightAgain(b, toReal(b, operands[0]), toReal(b, operands[1])),
        type);
  if (isa<math::Log1pOp>(op)) {
    // Scaling undoes the rounding of 1 + x.
    Expr x = operands[0], sum = 1.0 + x, log = b.make<math::LogOp>(sum);
    return attn::select(equal(sum, 1.0) | equal(x, INFINITY), x,
                        log * (x / (sum - 1.0)));
  }
  // Back ends have an erf only for the type that the call computes in.
  if (isa<math::ErfOp>(op))
    return convert(b, b.make<math::ErfOp>(toReal(b, operands[0])), type);
  if (isa<arith::FPToSIOp, arith::TruncFOp>(op))
    return convert(b, operands[0], type);
  // A vector converts i32 in one instruction, and i64 lane by lane.
  if (isa<arith::SIToFPOp>(op)) {
    Operation *widening = inputs[0].getDefiningOp();
    if (isa_and_nonnull<arith::ExtSIOp>(widening))
      return b.make<arith::SIToFPOp>(type, widening->getOperand(0));
    if (isa_and_nonnull<arith::ExtUIOp>(widening))
      return b.make<arith::UIToFPOp>(type, widening->getOperand(0));
  }
  // Multiplying by a reciprocal is much quicker, but 41 * (1 / 41) is below 1,
  // so it is only for what a dot has rounded already.
  const kernel::AxisInfo &axes = inliner.kernel.axes;
  if (isa<arith::DivFOp>(op) && type == b.getRealType() &&
      axes.of(inputs[1]) == 0 && inliner.usesProduct(inputs[0]))
    return operands[0] * (1.0 / operands[1]);

  Operation *copy = op->clone();
  copy->setOperands(inputs);
  copy->getResult(0).setType(type);
  copy->removeDiscardableAttr(exactName);
  b.insert(copy);
  SmallVector<Value> folded;
  if (succeeded(b.tryFold(copy, folded)) && !folded.empty())
    return b(folded.front());
  return b(copy->getResult(0));
}

} // namespace attn::fusion
