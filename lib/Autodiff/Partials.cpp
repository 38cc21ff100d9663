// The derivative of each function of an expression.

#include "Autodiff/Partials.h"

#include <numbers>

using namespace mlir;
using namespace attn::graph;

namespace attn::autodiff {

using Path = Partial::Path;

static void multiply(Path &path, const Formula &by) {
  path.factors.emplace_back([=](const Formula &seed) { return seed * by; });
}

static void divide(Path &path, const Formula &by) {
  path.factors.emplace_back([=](const Formula &seed) { return seed / by; });
}

static void negate(Path &path) {
  path.factors.emplace_back([](const Formula &seed) { return -seed; });
}

/// False if the function is constant wherever it has a derivative.
static bool passThroughUnary(const Formula &y, Path &path) {
  const Formula &x = y[0];
  if (y.is("-"))
    negate(path);
  else if (y.is("abs"))
    multiply(path, call("if", x > 0, 1.0, call("if", x < 0, -1.0, 0.0)));
  else if (y.is("exp"))
    multiply(path, y);
  else if (y.is("log"))
    divide(path, x);
  else if (y.is("log1p"))
    divide(path, 1.0 + x);
  else if (y.is("sqrt"))
    divide(path, 2.0 * y);
  else if (y.is("rsqrt"))
    multiply(path, -0.5 * y / x);
  else if (y.is("tanh"))
    multiply(path, 1.0 - y * y);
  else if (y.is("sigmoid"))
    multiply(path, y * (1.0 - y));
  else if (y.is("erf"))
    multiply(path, 2 * std::numbers::inv_sqrtpi * call("exp", -(x * x)));
  else if (y.is("sin"))
    multiply(path, call("cos", x));
  else if (y.is("cos"))
    multiply(path, -call("sin", x));
  else // Rounding to a float type passes derivatives on unchanged.
    return y.is("f64") || y.is("f32") || y.is("bf16") || y.is("f16");
  return true;
}

static void passThroughPower(const Formula &y, size_t operand, Path &path) {
  const Formula &base = y[0], &exponent = y[1];
  std::optional<double> known = exponent.asFloat();
  // Each condition rules out a product of 0 and an infinity.
  if (operand == 1) {
    path.conditions.push_back(call("<>", base, 0));
    multiply(path, y * call("log", base));
  } else if (known && *known != 0) {
    multiply(path,
             exponent * (known == 2 ? base : call("pow", base, *known - 1)));
  } else {
    path.conditions.push_back(call("<>", exponent, 0));
    multiply(path, exponent * call("pow", base, exponent - 1.0));
  }
}

static bool passThroughBinary(const Formula &y, size_t operand, Path &path) {
  const Formula &own = y[operand], &other = y[1 - operand];
  if (y.is("*")) {
    multiply(path, other);
  } else if (y.is("/")) {
    if (operand == 1)
      multiply(path, -y);
    divide(path, y[1]);
  } else if (y.is("max") || y.is("min")) {
    path.conditions.push_back(y.is("max") ? own >= other : other >= own);
    multiply(path, call("if", equal(own, other), 0.5, 1.0));
  } else if (y.is("pow")) {
    passThroughPower(y, operand, path);
  } else if (y.is("weight")) {
    multiply(path, operand == 0 ? y : -y);
  } else if (y.is("-") && operand == 1) {
    negate(path);
  } else {
    return y.is("+") || y.is("-");
  }
  return true;
}

/// Extends `path` from the result of `y` to one of its operands.
static bool passThrough(const Formula &y, size_t operand, Path &path) {
  if (y.getOperands().size() == 1)
    return passThroughUnary(y, path);
  if (!y.is("if"))
    return passThroughBinary(y, operand, path);
  path.conditions.push_back(operand == 1 ? y[0] : !y[0]);
  return operand > 0;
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
                                     Expansion expand) {
  SmallVector<Partial, 0> partials;
  auto visit = [&](auto &self, const Formula &y, const Path &path) -> void {
    if (!y.getTensor()) {
      for (auto [number, operand] : llvm::enumerate(y.getOperands()))
        if (Path longer = path; passThrough(y, number, longer))
          self(self, operand, longer);
      return;
    }
    if (!varies(y.getTensor()))
      return;
    if (std::optional<Formula> expanded = expand ? expand(y) : std::nullopt)
      return self(self, *expanded, path);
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

Formula Partial::times(const Formula &seed) const {
  Formula sum = 0;
  for (const Path &path : paths) {
    Formula product = seed;
    for (const auto &factor : path.factors)
      product = factor(product);
    sum = sum + where(path.conditions, product);
  }
  return sum;
}

bool Partial::isAlwaysRead() const {
  return guard.empty() && llvm::any_of(paths, [](const Path &path) {
           return path.conditions.empty();
         });
}

} // namespace attn::autodiff
