// The tangent of each op. A tangent is excluded wherever its tensor is.

#include "Autodiff/Modes.h"
#include "Autodiff/Partials.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace attn::graph;

namespace attn::autodiff {
namespace {

/// Each rule gives null if the tangent is zero.
class Tangents {
public:
  Tangents(OpWriter &writer, ArrayRef<Seed> seeds)
      : writer(writer), known(seeds.begin(), seeds.end()) {}

  void visit(Operation *op);
  Value of(Value tensor) const { return known.lookup(tensor); }

private:
  Value ofOrZeros(Value tensor);
  Formula ofExpression(const Formula &expression) const;

  Value push(EinsumOp op);
  Value push(MapOp op);
  Value push(MaskOp op);
  Value push(DropoutOp op);
  Value push(Operation *any);
  /// For an op that is linear in its first operand.
  Value repeat(Operation *op);
  void push(SoftmaxOp op);

  OpWriter &writer;
  DenseMap<Value, Value> known;
};

} // namespace

Value Tangents::ofOrZeros(Value tensor) {
  if (Value tangent = of(tensor))
    return tangent;
  return writer.restrictTo(tensor, writer.map(OpAxes::of(tensor), 0.0));
}

Formula Tangents::ofExpression(const Formula &expression) const {
  Formula sum = 0;
  for (const Partial &partial :
       findPartials(expression, [&](Value x) { return known.contains(x); })) {
    Formula seed =
        Formula::read(of(partial.read.getTensor()), partial.read.getOperands());
    sum = sum + where(partial.guard, partial.times(seed));
  }
  return sum;
}

Value Tangents::repeat(Operation *op) {
  Value tangent = of(op->getOperand(0));
  return tangent ? writer.repeat(op, tangent) : Value();
}

Value Tangents::push(EinsumOp op) {
  Formula sum = 0;
  for (auto [number, x] : llvm::enumerate(op.getInputs())) {
    SmallVector<Value> operands = op.getInputs();
    operands[number] = of(x);
    if (operands[number])
      sum = sum + at(writer.repeat(op, operands));
  }
  return writer.map(OpAxes::of(op), sum);
}

Value Tangents::push(MapOp op) {
  Formula tangent = ofExpression(Formula::of(op.getBody()));
  if (tangent.isSameAs(0))
    return {};
  return writer.restrictTo(op, writer.map(OpAxes::of(op), tangent));
}

Value Tangents::push(MaskOp op) {
  if (op.excludes())
    return repeat(op);
  Value x = of(op.getInput());
  Formula kept = x ? at(x) : 0,
          filled = ofExpression(Formula::of(op.getFill()));
  if (!x && filled.isSameAs(0))
    return {};
  Formula predicate = Formula::of(op.getPredicate());
  return writer.restrictTo(
      op, writer.map(OpAxes::of(op), call("if", predicate, kept, filled)));
}

Value Tangents::push(DropoutOp op) {
  Value dropped = repeat(op);
  Formula rate = Formula::of(op.getRate()), change = ofExpression(rate);
  if (change.isSameAs(0))
    return dropped;
  Formula growth = where(rate < 1.0, change / (1.0 - rate));
  return writer.map(OpAxes::of(op),
                    (dropped ? at(dropped) : 0) + at(op) * growth);
}

Value Tangents::push(Operation *any) {
  return llvm::TypeSwitch<Operation *, Value>(any)
      .Case<EinsumOp, MapOp, MaskOp, DropoutOp>(
          [&](auto op) { return push(op); })
      .Case([&](UpdateOp op) -> Value {
        if (!of(op.getTarget()) && !of(op.getSource()))
          return {};
        Value target = ofOrZeros(op.getTarget());
        return writer.update(op, target, ofOrZeros(op.getSource()));
      })
      .Case<ReduceOp, ScanOp>([&](auto op) {
        Value x = of(op.getInput());
        return op.getKind() == Reduction::Max && x
                   ? pushForwardMax(writer, op, x)
                   : repeat(op);
      })
      .Case([&](PadOp op) {
        return writer.pad(OpAxes::of(op), of(op.getInput()), op.getAxis(),
                          op.getBefore(), op.getAfter(), op.excludes());
      })
      .Case([&](ConcatOp op) {
        auto orZeros = [&](Value x) { return ofOrZeros(x); };
        return writer.repeat(op, llvm::map_to_vector(op.getInputs(), orZeros));
      })
      .Default([&](Operation *linear) { return repeat(linear); });
}

/// tP = P · (tS - μ), where μ = Σ P·tS is the tangent of the log-sum-exp.
void Tangents::push(SoftmaxOp op) {
  Formula sum = 0;
  writer.towards(op.getLogSumExp());
  for (auto [number, scores, weights] :
       llvm::enumerate(op.getInputs(), op.getWeights())) {
    if (!of(scores))
      continue;
    OpAxes domain = OpAxes::of(weights);
    Value products = writer.map(domain, at(weights) * at(of(scores)));
    sum = sum +
          writer.orZero(at(writer.sum(domain, products, op.getAxes(number))));
  }
  OpAxes rows = OpAxes::of(op.getMax());
  Value mean = known[op.getLogSumExp()] = writer.map(rows, sum);
  known[op.getTotal()] =
      writer.towards(op.getTotal()).map(rows, at(op.getTotal()) * at(mean));

  for (auto [number, scores, weights] :
       llvm::enumerate(op.getInputs(), op.getWeights())) {
    OpAxes domain = OpAxes::of(weights);
    Formula own = of(scores) ? at(of(scores)) : 0;
    Formula shared =
        Formula::read(mean, domain.indicesWithout(op.getAxes(number)));
    known[weights] =
        writer.towards(weights).map(domain, at(weights) * (own - shared));
  }
}

void Tangents::visit(Operation *op) {
  if (llvm::none_of(getReadTensors(op),
                    [&](Value x) { return known.contains(x); }))
    return;
  if (auto softmax = dyn_cast<SoftmaxOp>(op))
    return push(softmax);
  Value result = op->getResult(0);
  if (!isFloat(result) || isa<StopGradientOp>(op))
    return;
  writer.towards(result);
  if (Value tangent = push(op))
    known[result] = tangent;
}

SmallVector<Value> pushForward(OpWriter &writer, ArrayRef<Operation *> ops,
                               ArrayRef<Seed> seeds, ValueRange outputs) {
  Tangents tangents(writer, seeds);
  for (Operation *op : ops)
    tangents.visit(op);
  return llvm::map_to_vector(outputs, [&](Value x) { return tangents.of(x); });
}

} // namespace attn::autodiff
