#include "Check.h"

#include "Reference/Interpreter.h"
#include "Runtime/Fail.h"

#include <algorithm>
#include <llvm/ADT/STLExtras.h>

namespace attn::run {

static Binding bindInputs(const Signature &signature, Arguments inputs,
                          TensorList &tensors) {
  orderArguments(signature, inputs, {}, tensors);
  Binding binding(signature, tensors);
  tensors.resize(signature.inputs.size()); // Sampling writes no result.
  return binding;
}

Reference::Reference(const Kernel &kernel, Arguments inputs, std::string name,
                     double steps)
    : kernel(kernel), inputs(inputs), specName(std::move(name)), steps(steps),
      spec(kernel.text(), specName, diagnostics),
      binding(bindInputs(kernel.signature(), inputs, tensors)) {}

void Reference::ask(const std::function<void(reference::Interpreter &)> &use) {
  spec.withInterpreter(binding.getSpecialization(),
                       binding.attach(kernel.signature(), tensors), diagnostics,
                       use);
}

Expectations Reference::run() {
  const Signature &signature = kernel.signature();
  std::vector<reference::Sample> samples;
  ask([&](auto &interpreter) { samples = interpreter.sample(steps); });

  Expectations expectations{"the reference", {}};
  if (samples.empty()) {
    for (const auto &[name, tensor] : compile(
             kernel.text(), {.target = Target::Reference}, specName)(inputs))
      expectations.results.push_back({name, tensor});
    return expectations;
  }

  for (auto [i, result, sample] : llvm::enumerate(signature.results, samples)) {
    if (sample.offsets.empty() &&
        !llvm::is_contained(binding.describe(tensors.size() + i).shape, 0)) {
      expectations.tooCostly.push_back(result.name);
      continue;
    }
    Tensor values = Tensor::empty(DType::F64, {std::ssize(sample.values)});
    std::ranges::copy(sample.values, values.data<double>());
    expectations.results.push_back(
        {result.name, values, std::move(sample.offsets)});
  }
  return expectations;
}

std::vector<DType> Reference::findCoarsestTypes() {
  std::vector<DType> types;
  ask([&](auto &interpreter) { types = interpreter.findCoarsestTypes(); });
  return types;
}

const std::vector<reference::Magnitudes> &Reference::measure() {
  if (magnitudes.empty())
    ask([&](auto &interpreter) { magnitudes = interpreter.measure(steps); });
  return magnitudes;
}

} // namespace attn::run
