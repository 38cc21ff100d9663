// The meaning of each op in an expression.

#include "Reference/Evaluator.h"

#include "Graph/Operators.h"
#include "Reference/Storage.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace mlir;

namespace attn::reference {

using Step = std::function<Flagged()>;
using Operands = SmallVector<const Flagged *>;

double maximum(double a, double b) {
  return std::isnan(a) || a > b || (a == b && std::signbit(b)) ? a : b;
}

static int64_t wrap(uint64_t value) { return static_cast<int64_t>(value); }

static int64_t floorDivide(int64_t a, int64_t b) {
  if (b == 0 || b == -1)
    return wrap(uint64_t(a) * uint64_t(b));
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

static int64_t floorModulo(int64_t a, int64_t b) {
  return b == 0 ? 0 : wrap(uint64_t(a) - uint64_t(floorDivide(a, b)) * b);
}

static int64_t truncate(double value) {
  if (std::isnan(value))
    return 0;
  if (std::abs(value) >= 0x1p63)
    return value < 0 ? INT64_MIN : INT64_MAX;
  return static_cast<int64_t>(value);
}

static int64_t clampShift(int64_t count) {
  return std::clamp<int64_t>(count, 0, 63);
}

Flagged readLiteral(Attribute literal, DType precision) {
  if (auto real = dyn_cast<FloatAttr>(literal))
    return roundTo(precision, real.getValueAsDouble()).real;
  return wrap(cast<IntegerAttr>(literal).getValue().getZExtValue());
}

Flagged findOffset(const DenseTensor &tensor,
                   ArrayRef<const Flagged *> subscripts, uint32_t firstFault) {
  Flagged offset;
  for (auto [axis, subscript] : llvm::enumerate(subscripts)) {
    offset = offset.after(*subscript);
    uint64_t place = uint64_t(subscript->integer) - tensor.origin[axis];
    if (place < uint64_t(tensor.shape[axis]))
      offset.integer += wrap(place) * tensor.strides[axis];
    else if (!offset.fault)
      offset.fault = firstFault + axis;
  }
  return offset;
}

namespace {

/// Makes a step of a function on numbers. The result has its operands' flags,
/// and a strong zero is read as a plain one.
struct Lifter {
  template <typename T>
  static T get(const Flagged *element) {
    if constexpr (std::is_floating_point_v<T>)
      return element->real;
    else
      return element->integer;
  }
  template <typename Result, typename A>
  Step operator()(Result (*function)(A)) const {
    return [function, a = operands[0]] {
      return Flagged(function(get<A>(a))).after(a->plain());
    };
  }
  template <typename Result, typename A, typename B>
  Step operator()(Result (*function)(A, B)) const {
    return [function, a = operands[0], b = operands[1]] {
      return Flagged(function(get<A>(a), get<B>(b)))
          .after(a->plain())
          .after(b->plain());
    };
  }
  const Operands &operands;
};

} // namespace

/// The ops that are plain functions of their operands; null for the others.
static Step getArithmetic(Operation *op, const Operands &operands,
                          const Frame &frame) {
  using F = double;
  using I = int64_t;
  using U = uint64_t;
  Step step;
  auto define = [&]<typename OpT>(OpT, auto function) {
    if (isa<OpT>(op))
      step = Lifter{operands}(+function);
  };
  define(arith::AddIOp(), [](U a, U b) { return wrap(a + b); });
  define(arith::SubIOp(), [](U a, U b) { return wrap(a - b); });
  define(arith::MulIOp(), [](U a, U b) { return wrap(a * b); });
  define(arith::FloorDivSIOp(), floorDivide);
  define(arith::RemSIOp(), floorModulo);
  define(arith::MinSIOp(), [](I a, I b) { return std::min(a, b); });
  define(arith::MaxSIOp(), [](I a, I b) { return std::max(a, b); });
  define(arith::AndIOp(), [](I a, I b) { return a & b; });
  define(arith::OrIOp(), [](I a, I b) { return a | b; });
  define(arith::XOrIOp(), [](I a, I b) { return a ^ b; });
  define(arith::ShLIOp(), [](U a, I n) { return wrap(a << clampShift(n)); });
  define(arith::ShRSIOp(), [](I a, I n) { return a >> clampShift(n); });
  define(math::AbsIOp(), [](I a) { return a < 0 ? wrap(-U(a)) : a; });

  define(arith::AddFOp(), [](F a, F b) { return a + b; });
  define(arith::SubFOp(), [](F a, F b) { return a - b; });
  define(arith::MulFOp(), [](F a, F b) { return a * b; });
  define(arith::DivFOp(), [](F a, F b) { return a / b; });
  define(arith::NegFOp(), [](F a) { return -a; });
  define(arith::MinimumFOp(), [](F a, F b) { return -maximum(-a, -b); });
  define(arith::MaximumFOp(), maximum);
  define(math::AbsFOp(), [](F a) { return std::abs(a); });
  define(math::ExpOp(), [](F a) { return std::exp(a); });
  define(math::LogOp(), [](F a) { return std::log(a); });
  define(math::Log1pOp(), [](F a) { return std::log1p(a); });
  define(math::SqrtOp(), [](F a) { return std::sqrt(a); });
  define(math::RsqrtOp(), [](F a) { return 1 / std::sqrt(a); });
  define(math::TanhOp(), [](F a) { return std::tanh(a); });
  define(graph::SigmoidOp(), [](F a) { return 1 / (1 + std::exp(-a)); });
  define(graph::WeightOp(), [](F score, F max) {
    return score == -HUGE_VAL ? 0 : score > max ? 1 : std::exp(score - max);
  });
  define(math::ErfOp(), [](F a) { return std::erf(a); });
  define(math::SinOp(), [](F a) { return std::sin(a); });
  define(math::CosOp(), [](F a) { return std::cos(a); });
  define(math::PowFOp(), [](F a, F b) { return std::pow(a, b); });
  define(math::FloorOp(), [](F a) { return std::floor(a); });
  define(math::RoundEvenOp(), [](F a) { return std::nearbyint(a); });

  define(arith::ExtUIOp(), [](I a) { return a; });
  define(arith::ExtFOp(), [](F a) { return a; });
  define(arith::UIToFPOp(), [](I a) { return F(a); });
  define(arith::FPToSIOp(), truncate);
  if (frame.getPrecision(op->getResult(0).getType()) == DType::F64)
    define(arith::SIToFPOp(), [](I a) { return F(a); });
  else
    define(arith::SIToFPOp(), [](I a) { return F(float(a)); });
  return step;
}

/// As in C++, only `<>` holds for NaN.
template <typename T>
static auto getComparison(Operation *op) {
  return llvm::StringSwitch<bool (*)(T, T)>(graph::findOperator(op)->spelling)
      .Case("==", [](T a, T b) { return a == b; })
      .Case("<>", [](T a, T b) { return a != b; })
      .Case("<", [](T a, T b) { return a < b; })
      .Case("<=", [](T a, T b) { return a <= b; })
      .Case(">", [](T a, T b) { return a > b; })
      .Default([](T a, T b) { return a >= b; });
}

static Step getStep(Operation *op, const Operands &operands, Frame &frame) {
  auto constant = [](Flagged value) -> Step { return [=] { return value; }; };
  return llvm::TypeSwitch<Operation *, Step>(op)
      .Case([&](arith::ConstantOp literal) {
        return constant(readLiteral(graph::getExactValue(literal),
                                    frame.getPrecision(literal.getType())));
      })
      .Case([&](graph::SizeOp size) {
        return constant(frame.evaluate(size.getSize()));
      })
      .Case([&](graph::ExtractOp read) -> Step {
        return [operands, &frame, &tensor = frame[read.getTensor()],
                faults = frame.addFaults(op->getParentOp(), read.getTensor())] {
          Flagged offset =
              frame.locate(tensor, ArrayRef(operands).drop_front(), faults);
          bool isValid = !offset.fault && !offset.excluded;
          return isValid ? tensor.elements[offset.integer]
                         : Flagged().after(offset);
        };
      })
      .Case([&](arith::SelectOp) -> Step {
        return [operands] {
          const Flagged &condition = *operands[0];
          if (condition.fault || condition.excluded)
            return Flagged().after(condition);
          return *operands[condition.integer ? 1 : 2];
        };
      })
      .Case([&](graph::PresentOp) -> Step {
        return [a = operands[0]] { return Flagged(!a->excluded && !a->fault); };
      })
      .Case([&](arith::CmpIOp) {
        return Lifter{operands}(getComparison<int64_t>(op));
      })
      .Case([&](arith::CmpFOp) {
        return Lifter{operands}(getComparison<double>(op));
      })
      .Case([&](arith::TruncFOp round) -> Step {
        return [a = operands[0], type = frame.getPrecision(round.getType())] {
          return roundTo(type, *a);
        };
      })
      .Case([&](graph::ToF32Op) -> Step {
        return [a = operands[0]] { return roundTo(DType::F32, *a); };
      })
      .Default([&](Operation *) { return getArithmetic(op, operands, frame); });
}

/// Makes the result of `step` a strong zero wherever that of `op` is one.
static Step keepStrongZeros(Operation *op, const Operands &operands,
                            Step step) {
  bool isSum = isa<arith::AddFOp, arith::SubFOp>(op);
  if (!isSum && !isa<arith::MulFOp, arith::DivFOp, arith::NegFOp, arith::ExtFOp,
                     arith::TruncFOp, graph::ToF32Op>(op))
    return step;
  const Flagged *a = operands.front(),
                *b = isa<arith::DivFOp>(op) ? a : operands.back();
  return [=, step = std::move(step)] {
    bool isZero = isSum ? a->isStrongZero && b->isStrongZero
                        : a->isStrongZero || b->isStrongZero;
    return isZero ? Flagged::makeStrongZero() : step();
  };
}

static double inheritTerms(Operation *op, const Flagged &a, const Flagged &b,
                           const Flagged &result) {
  if (isa<arith::MulFOp>(op))
    return multiply(a, b).terms;
  if (isa<arith::DivFOp>(op))
    return a.terms / std::abs(b.real);
  if (isa<arith::MinimumFOp, arith::MaximumFOp>(op))
    return (result.real == a.real ? a : b).terms;
  bool passesOn =
      isa<arith::AddFOp, arith::SubFOp, arith::NegFOp, arith::ExtFOp,
          arith::TruncFOp, graph::ToF32Op, math::AbsFOp>(op);
  return passesOn ? std::max(a.terms, b.terms) : 0;
}

/// Makes `step` carry `Flagged::terms` from the operands of `op` to its result.
static Step trackTerms(Operation *op, const Operands &operands, Step step) {
  if (!isa<FloatType>(op->getResult(0).getType()) || operands.empty() ||
      isa<graph::ExtractOp, arith::SelectOp>(op))
    return step;
  return
      [op, a = operands.front(), b = operands.back(), step = std::move(step)] {
        Flagged result = step();
        result.terms = static_cast<float>(
            std::max(std::abs(result.real), inheritTerms(op, *a, *b, result)));
        return result;
      };
}

ExpressionEvaluator::ExpressionEvaluator(Region &expression, Frame &frame) {
  Block &block = expression.front();
  slots.resize(block.getNumArguments() + block.getOperations().size() - 1);
  DenseMap<Value, const Flagged *> slotOf;
  auto assignSlot = [&, next = slots.data()](Value value) mutable {
    slotOf[value] = next++;
  };
  auto getOperands = [&](Operation &op) -> Operands {
    return llvm::map_to_vector(
        op.getOperands(), [&](Value value) { return slotOf.lookup(value); });
  };

  for (Value index : block.getArguments())
    assignSlot(index);
  for (Operation &op : block.without_terminator()) {
    Operands operands = getOperands(op);
    steps.push_back(keepStrongZeros(
        &op, operands,
        trackTerms(&op, operands, getStep(&op, operands, frame))));
    assignSlot(op.getResult(0));
  }
  yielded = getOperands(block.back());
}

ArrayRef<const Flagged *> ExpressionEvaluator::evaluateAll(Index index) {
  assert(index.size() + steps.size() == slots.size() &&
         "an expression takes an index for each axis");
  auto slot = llvm::copy(index, slots.begin());
  for (const Step &step : steps)
    *slot++ = step();
  return yielded;
}

} // namespace attn::reference
