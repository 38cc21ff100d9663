#include "Shapes.h"

#include "Interpreter.h"

#include <algorithm>

namespace nb = nanobind;

namespace attn::python {
namespace {

/// Evaluates sizes with Python's arithmetic.
class SymbolicSizes {
public:
  /// A size is not a whole axis of any input, or needs a comparison.
  struct Unknown {};

  SymbolicSizes(const Signature &signature,
                const std::vector<Description> &inputs) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      std::span axes = signature.inputs[i].axes;
      std::span extents = inputs[i].second;
      if (!axes.empty() && isLeading(axes[0]) &&
          extents.size() + 1 >= axes.size()) {
        size_t count = extents.size() + 1 - axes.size();
        if (!axes[0].mayBroadcast)
          leading.emplace(extents.begin(), extents.first(count).end());
        axes = axes.subspan(1);
        extents = extents.subspan(count);
      }
      if (axes.size() != extents.size())
        throw Unknown();
      for (size_t axis = 0; axis < axes.size(); ++axis)
        if (!axes[axis].mayBroadcast)
          values.emplace(axes[axis].size.str(), extents[axis]);
    }
  }

  std::vector<nb::object> getShape(const Signature::Parameter &result) const {
    std::vector<nb::object> shape;
    for (const Signature::Axis &axis : result.axes) {
      if (!isLeading(axis))
        shape.push_back(evaluate(axis.size));
      else if (leading)
        shape = *leading;
      else
        throw Unknown();
    }
    return shape;
  }

private:
  static bool isLeading(const Signature::Axis &axis) {
    return axis.size.str() == SizeExpr::leading;
  }

  nb::object evaluate(const SizeExpr &size) const {
    if (auto found = values.find(size.str()); found != values.end())
      return found->second;
    nb::object sum = nb::int_(0);
    for (const SizeExpr::Term &term : size.getTerms())
      sum = sum + evaluate(term);
    return sum.floor_div(evaluate(size.getDivisor()));
  }

  nb::object evaluate(const SizeExpr::Term &term) const {
    nb::object product = nb::int_(term.coefficient);
    for (const SizeExpr::Atom &factor : term.factors)
      product = product * evaluate(factor);
    return product;
  }

  nb::object evaluate(const SizeExpr::Atom &atom) const {
    if (auto found = values.find(atom.text); found != values.end())
      return found->second;
    if (atom.function == SizeExpr::Function::FloorDiv)
      return evaluate(atom.operands[0]).floor_div(evaluate(atom.operands[1]));
    if (atom.function != SizeExpr::Function::CeilDiv)
      throw Unknown();
    return evaluate(atom.operands[0] + atom.operands[1] - 1)
        .floor_div(evaluate(atom.operands[1]));
  }

  std::map<std::string, nb::object> values;
  std::optional<std::vector<nb::object>> leading;
};

std::vector<Description>
describeSymbolic(const Signature &signature,
                 const std::vector<Description> &inputs) {
  SymbolicSizes sizes(signature, inputs);
  std::vector<DType> types;
  types.reserve(inputs.size());
  for (const Description &input : inputs)
    types.push_back(static_cast<DType>(input.first));
  types = completeTypes(signature, std::move(types));
  std::vector<Description> results;
  results.reserve(signature.results.size());
  for (const Signature::Parameter &result : signature.results)
    results.emplace_back(
        static_cast<int>(types[inputs.size() + results.size()]),
        result.like ? inputs[*result.like].second : sizes.getShape(result));
  return results;
}

std::vector<Description>
describeConcrete(Callable &callable, const std::vector<Description> &inputs) {
  static const char nothing = 0;
  std::vector<Argument> arguments;
  for (const auto &[type, extents] : inputs) {
    std::vector<int64_t> shape;
    shape.reserve(extents.size());
    for (const nb::object &extent : extents)
      shape.push_back(nb::cast<int64_t>(nb::int_(extent)));
    arguments.emplace_back(Tensor(&nothing, static_cast<DType>(type), shape));
  }
  const Binding &binding = callable.bind(arguments);
  std::vector<Description> results(callable.getSignature().results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    const Binding::Description &result = binding.describe(inputs.size() + i);
    results[i].first = static_cast<int>(result.type);
    for (int64_t extent : result.shape)
      results[i].second.push_back(nb::int_(extent));
  }
  callable.getKernels().front().plan(binding.getSpecialization());
  warnAhead(callable);
  return results;
}

} // namespace

std::vector<Description> describe(Callable &callable,
                                  const std::vector<Description> &inputs) {
  bool isConcrete = std::ranges::all_of(inputs, [](const Description &input) {
    return std::ranges::all_of(input.second, [](nb::handle extent) {
      return nb::isinstance<nb::int_>(extent);
    });
  });
  if (isConcrete || inputs.size() != callable.getSignature().inputs.size())
    return describeConcrete(callable, inputs);
  try {
    return describeSymbolic(callable.getSignature(), inputs);
  } catch (const SymbolicSizes::Unknown &) {
    return describeConcrete(callable, inputs);
  }
}

} // namespace attn::python
