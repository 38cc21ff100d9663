// The derivative of each function of an expression.

#include "Autodiff/Partials.h"

#include "Graph/Elementwise.h"

#include <numbers>

using namespace mlir;
using namespace attn::graph;

namespace attn::autodiff {

using Path = Partial::Path;

/// `d` times the derivative of `y`. Empty if that is 0 wherever there is one.
static std::optional<Formula> chainUnary(const Formula &d, const Formula &y) {
  const Formula &x = y[0];
  if (y.is("-"))
    return -d;
  if (y.is("abs"))
    return d * call("if", x > 0, 1.0, call("if", x < 0, -1.0, 0.0));
  if (y.is("exp"))
    return d * y;
  if (y.is("log"))
    return d / x;
  if (y.is("log1p"))
    return d / (1.0 + x);
  if (y.is("sqrt"))
    return d / (2.0 * y);
  if (y.is("rsqrt"))
    return d * (-0.5 * y / x);
  if (y.is("tanh"))
    return d * (1.0 - y * y);
  if (y.is("sigmoid"))
    return d * (y * (1.0 - y));
  if (y.is("erf"))
    return d * (2 * std::numbers::inv_sqrtpi * call("exp", -(x * x)));
  if (y.is("sin"))
    return d * call("cos", x);
  if (y.is("cos"))
    return d * -call("sin", x);
  // Rounding to a float type passes derivatives on unchanged.
  if (y.is("f64") || y.is("real") || y.is("f32") || y.is("bf16") || y.is("f16"))
    return d;
  return std::nullopt;
}

/// Each condition rules out a product of 0 and an infinity.
static Formula derivePower(const Formula &y, size_t operand,
                           SmallVectorImpl<Formula> &conditions) {
  const Formula &base = y[0], &exponent = y[1];
  if (operand == 1) {
    conditions.push_back(call("<>", base, 0));
    return y * call("log", base);
  }
  if (double known = exponent.asFloat().value_or(0); known != 0)
    return exponent * (known == 2 ? base : call("pow", base, known - 1));
  conditions.push_back(call("<>", exponent, 0));
  return exponent * call("pow", base, exponent - 1.0);
}

/// The same as `chainUnary` for any one operand of `y`. Adds the `conditions`
/// without which the result is 0.
static std::optional<Formula> chain(const Formula &d, const Formula &y,
                                    size_t operand,
                                    SmallVectorImpl<Formula> &conditions) {
  if (y.getOperands().size() == 1)
    return chainUnary(d, y);
  if (y.is("if") && operand > 0) {
    conditions.push_back(operand == 1 ? y[0] : !y[0]);
    return d;
  }
  const Formula &own = y[operand], &other = y[1 - operand];
  if (y.isSum())
    return y.is("-") && operand == 1 ? -d : d;
  if (y.is("*"))
    return d * other;
  if (y.is("/"))
    return (operand == 0 ? d : d * -y) / y[1];
  if (y.is("pow"))
    return d * derivePower(y, operand, conditions);
  if (y.is("weight"))
    return d * (operand == 0 ? y : -y);
  if (!y.is("max") && !y.is("min"))
    return std::nullopt;
  conditions.push_back(y.is("max") ? own >= other : other >= own);
  return d * call("if", equal(own, other), 0.5, 1.0);
}

/// Whether a condition goes by the values of floats. No tile could be skipped
/// for it, so there is no gain in making it a mask.
static bool testsFloats(const Formula &condition) {
  if (condition.is("present"))
    return false;
  if (Value tensor = condition.getTensor(); tensor && isFloat(tensor))
    return true;
  return llvm::any_of(condition.getOperands(), testsFloats);
}

/// Moves the conditions that all paths start with into the guard.
static void findGuard(Partial &partial) {
  while (!partial.paths[0].conditions.empty()) {
    Formula first = partial.paths[0].conditions[0];
    if (testsFloats(first) || llvm::any_of(partial.paths, [&](Path &path) {
          return path.conditions.empty() || !path.conditions[0].isSameAs(first);
        }))
      return;
    partial.guard.push_back(first);
    for (Path &path : partial.paths)
      path.conditions.erase(path.conditions.begin());
  }
}

SmallVector<Partial, 0> findPartials(const Formula &expression,
                                     function_ref<bool(Value)> varies,
                                     const Analysis *analysis) {
  // What expanded matrices are made from, element by element.
  DenseSet<Value> parts;
  // Shared values could double the work at each op.
  int expansionsLeft = 16;
  auto expands = [&](Value tensor) {
    return analysis &&
           isa_and_nonnull<MapOp, RearrangeOp, SliceOp, PadOp>(
               tensor.getDefiningOp()) &&
           !analysis->isMatrix(tensor) && !analysis->mayBeExcluded(tensor) &&
           (parts.contains(tensor) || analysis->isQuadratic(tensor)) &&
           expansionsLeft-- > 0;
  };

  SmallVector<Partial, 0> partials;
  auto visit = [&](auto &self, const Formula &y, const Path &path) -> void {
    if (!y.getTensor()) {
      for (auto [number, operand] : llvm::enumerate(y.getOperands())) {
        auto conditions = path.conditions;
        if (auto product = chain(path.product, y, number, conditions))
          self(self, operand, Path{conditions, *product});
      }
      return;
    }
    if (!varies(y.getTensor()))
      return;
    if (expands(y.getTensor())) {
      Operation *op = y.getTensor().getDefiningOp();
      parts.insert_range(op->getOperands());
      parts.insert_range(getElementwiseSources(y.getTensor()));
      return self(self, describeElement(op)->withIndices(y.getOperands()),
                  path);
    }
    Partial *same = llvm::find_if(
        partials, [&](const Partial &other) { return other.read.isSameAs(y); });
    if (same == partials.end())
      partials.push_back({y, {}, {path}});
    else
      same->paths.push_back(path);
  };
  visit(visit, expression, Path());
  llvm::for_each(partials, findGuard);
  return partials;
}

/// The placeholder is the first operand of each step.
static Formula withSeed(const Formula &product, const Formula &seed) {
  if (product.is("seed"))
    return seed;
  SmallVector<Formula> operands(product.getOperands());
  operands[0] = withSeed(operands[0], seed);
  return Formula::apply(product.getName(), operands);
}

Formula Partial::times(const Formula &seed) const {
  Formula sum = 0;
  for (const Path &path : paths)
    sum = sum + where(path.conditions, withSeed(path.product, seed));
  return sum;
}

bool Partial::isAlwaysRead() const {
  return guard.empty() && llvm::any_of(paths, [](const Path &path) {
           return path.conditions.empty();
         });
}

} // namespace attn::autodiff
