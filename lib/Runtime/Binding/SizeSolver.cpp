#include "Runtime/Binding/SizeSolver.h"

#include "Runtime/Fail.h"

#include <algorithm>
#include <cassert>

namespace attn {
namespace {

using Axis = Signature::Axis;
using Parameter = Signature::Parameter;

bool isLinearIn(const SizeExpr &polynomial, const std::string &symbol) {
  auto hidesSymbol = [&](const SizeExpr::Atom &atom) {
    return std::ranges::any_of(atom.operands, [&](const SizeExpr &operand) {
      return operand.symbols().contains(symbol);
    });
  };
  return std::ranges::all_of(polynomial.getTerms(), [&](const auto &term) {
    return std::ranges::count(term.factors, symbol, &SizeExpr::Atom::text) <=
               1 &&
           std::ranges::none_of(term.factors, hidesSymbol);
  });
}

std::string getDeclaredShape(const Parameter &parameter) {
  std::vector<std::string> axes;
  axes.reserve(parameter.axes.size());
  for (const Axis &axis : parameter.axes)
    axes.push_back(axis.size.str() + (axis.mayBroadcast ? "|1" : ""));
  return fmt::format("[{}]", fmt::join(axes, ", "));
}

} // namespace

SizeSolver::SizeSolver(const Signature &signature,
                       std::span<const Tensor *const> inputs,
                       const SizeValues &given)
    : signature(signature) {
  for (const auto &[symbol, value] : given)
    define(symbol, value, "the request");
  findLeadingAxes(inputs, given);
  for (size_t i = 0; i < inputs.size(); ++i)
    if (inputs[i])
      appendEquations(signature.inputs[i], inputs[i]->shape(), equations);
  solve();

  SizeExpr product = 1;
  for (const Axis &axis : leadingAxes)
    product = product * axis.size;
  values[SizeExpr::leading] = evaluate(product, "the leading axes");
}

void SizeSolver::findLeadingAxes(std::span<const Tensor *const> inputs,
                                 const SizeValues &given) {
  auto addAxes = [&](size_t count) {
    for (size_t i = 0; i < count; ++i) {
      SizeExpr symbol = SizeExpr::symbol(fmt::format("leading axis {}", i));
      leadingAxes.push_back({symbol, false});
      leadingAxesOrOnes.push_back({symbol, true});
    }
  };
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Parameter &parameter = signature.inputs[i];
    if (inputs[i] && parameter.hasLeadingAxes()) {
      size_t named = parameter.axes.size() - 1;
      addAxes(std::max(inputs[i]->rank(), named) - named);
      return;
    }
  }
  if (auto extent = given.find(SizeExpr::leading); extent != given.end()) {
    addAxes(1);
    define(leadingAxes[0].size.str(), extent->second, "the request");
  }
}

std::vector<const Axis *>
SizeSolver::getRealAxes(const Parameter &parameter) const {
  std::vector<const Axis *> axes;
  axes.reserve(parameter.axes.size() + leadingAxes.size());
  std::span<const Axis> named = parameter.axes;
  if (parameter.hasLeadingAxes()) {
    for (const Axis &axis :
         named[0].mayBroadcast ? leadingAxesOrOnes : leadingAxes)
      axes.push_back(&axis);
    named = named.subspan(1);
  }
  for (const Axis &axis : named)
    axes.push_back(&axis);
  return axes;
}

void SizeSolver::appendEquations(const Parameter &parameter, Tensor::Dims shape,
                                 std::vector<Equation> &list) const {
  std::vector<const Axis *> axes = getRealAxes(parameter);
  if (axes.empty() && !shape.empty() && !parameter.hasLeadingAxes())
    fail("{} must be a scalar but has shape {}", parameter.name, shape);
  if (axes.size() != shape.size())
    fail("{} must have {} {}, {}, but has shape {}", parameter.name,
         axes.size(), axes.size() == 1 ? "axis" : "axes",
         getDeclaredShape(parameter), shape);
  for (size_t i = 0; i < axes.size(); ++i)
    list.push_back({axes[i], shape[i], parameter.name});
}

void SizeSolver::solve() {
  std::vector<const Equation *> compound, doubtful;
  for (const Equation &equation : equations) {
    if (equation.mayBeBroadcast())
      doubtful.push_back(&equation);
    else if (const std::string *symbol = equation.axis->size.asSymbol())
      define(*symbol, equation.extent, equation.tensor);
    else
      compound.push_back(&equation);
  }
  auto solveOne = [&](const std::vector<const Equation *> &list, bool guess) {
    return std::ranges::any_of(list, [&](const Equation *equation) {
      return solveLinear(*equation, guess);
    });
  };
  // An axis that may be broadcast says something only when nothing else does.
  while (solveOne(compound, false) || solveOne(doubtful, false) ||
         solveOne(compound, true)) {
  }
}

bool SizeSolver::solveLinear(const Equation &equation, bool mayGuess) {
  const SizeExpr &size = equation.axis->size;
  std::set<std::string> unknowns = size.symbols();
  std::erase_if(unknowns, [&](auto &name) { return values.contains(name); });
  if (unknowns.size() != 1)
    return false;
  const std::string &unknown = *unknowns.begin();
  SizeExpr residual =
      size.getNumerator() - size.getDenominator() * equation.extent;
  if (!isLinearIn(residual, unknown))
    return false;

  SizeValues trial = values;
  trial[unknown] = 0;
  std::optional<int64_t> atZero = residual.evaluate(trial);
  trial[unknown] = 1;
  std::optional<int64_t> atOne = residual.evaluate(trial);
  if (!atZero || !atOne)
    return false;
  std::optional<int64_t> solution =
      (SizeExpr(*atZero) / (SizeExpr(*atZero) - *atOne)).asConstant();
  if (*atZero == 0 && *atOne == 0) {
    // Any value will do, as for R in G*R = 0 when G = 0.
    if (!mayGuess)
      return false;
    solution = 1;
  }
  if (!solution || *solution < 0) {
    std::string known = describeSymbols(size);
    fail("{} has {} = {}, which no size {} gives{}{}", equation.tensor,
         size.str(), equation.extent, unknown, known.empty() ? "" : " with ",
         known);
  }
  define(unknown, *solution, equation.tensor);
  return true;
}

void SizeSolver::define(const std::string &symbol, int64_t value,
                        std::string_view from) {
  if (values.try_emplace(symbol, value).second)
    sources.emplace(symbol, from);
}

std::vector<std::string> SizeSolver::getUnknowns() const {
  std::vector<std::string> unknowns;
  for (const std::string &symbol : signature.sizes)
    if (!values.contains(symbol))
      unknowns.push_back(symbol);
  return unknowns;
}

void SizeSolver::verify() const {
  if (std::vector<std::string> unknowns = getUnknowns(); !unknowns.empty())
    fail("the shapes of the inputs do not determine {}",
         fmt::join(unknowns, ", "));
  for (const Equation &equation : equations)
    check(equation);
  for (const Signature::Requirement &requirement : signature.requirements)
    evaluate(requirement.size, requirement.neededBy);
}

void SizeSolver::checkShape(const Parameter &parameter,
                            Tensor::Dims shape) const {
  std::vector<Equation> list;
  appendEquations(parameter, shape, list);
  for (const Equation &equation : list)
    check(equation);
}

void SizeSolver::check(const Equation &equation) const {
  const SizeExpr &size = equation.axis->size;
  int64_t expected = evaluate(size, equation.tensor);
  if (equation.extent == expected || equation.mayBeBroadcast())
    return;
  const char *orOne = equation.axis->mayBroadcast ? " (1 would broadcast)" : "";
  const std::string *symbol = size.asSymbol();
  if (auto source = symbol ? sources.find(*symbol) : sources.end();
      source != sources.end())
    fail("{1} has {0} = {2} but {3} has {0} = {4}{5}", *symbol, source->second,
         expected, equation.tensor, equation.extent, orOne);
  fail("{} has an axis of {} where it must have {}{}", equation.tensor,
       equation.extent, describe(size), orOne);
}

std::vector<int64_t> SizeSolver::getShape(const Parameter &parameter) const {
  std::vector<int64_t> shape;
  shape.reserve(ATTN_MAX_RANK);
  for (const Axis *axis : getRealAxes(parameter))
    shape.push_back(evaluate(axis->size, parameter.name));
  return shape;
}

int64_t SizeSolver::getValue(std::string_view symbol) const {
  assert(values.contains(symbol) && "the size has not been solved");
  return values.find(symbol)->second;
}

std::vector<int64_t> SizeSolver::getLeadingShape() const {
  std::vector<int64_t> shape;
  shape.reserve(leadingAxes.size());
  for (const Axis &axis : leadingAxes)
    shape.push_back(getValue(*axis.size.asSymbol()));
  return shape;
}

int64_t SizeSolver::evaluate(const SizeExpr &size,
                             std::string_view neededBy) const {
  std::optional<int64_t> value = size.evaluate(values);
  if (value && *value >= 0)
    return *value;
  if (value)
    fail("{} needs a negative size, {}", neededBy, describe(size));
  SizeExpr numerator = size.getNumerator(), denominator = size.getDenominator();
  if (numerator.evaluate(values) && denominator.evaluate(values))
    fail("{} is not a multiple of {}", describe(numerator),
         describe(denominator));
  fail("{} needs the size {}, which overflows or divides by zero with {}",
       neededBy, size.str(), describeSymbols(size));
}

/// `4`, `G = 4 (from k)` or `2*G = 8, with G = 4 (from k)`.
std::string SizeSolver::describe(const SizeExpr &size) const {
  if (size.asConstant())
    return size.str();
  if (size.asSymbol())
    return describeSymbols(size);
  return fmt::format("{} = {}, with {}", size.str(),
                     size.evaluate(values).value_or(0), describeSymbols(size));
}

std::string SizeSolver::describeSymbols(const SizeExpr &size) const {
  std::vector<std::string> parts;
  for (const std::string &symbol : size.symbols())
    if (auto source = sources.find(symbol); source != sources.end())
      parts.push_back(fmt::format("{} = {} (from {})", symbol, getValue(symbol),
                                  source->second));
  return fmt::format("{}", fmt::join(parts, " and "));
}

} // namespace attn
