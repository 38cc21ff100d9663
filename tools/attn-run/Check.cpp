#include "Check.h"

#include "Compiler/Spec.h"
#include "Runtime/Binding/Binding.h"
#include "Runtime/Fail.h"

#include <algorithm>
#include <llvm/ADT/STLExtras.h>

namespace attn::run {

Expectations runReference(const Kernel &kernel, Arguments inputs,
                          const std::string &specName, double steps) {
  const Signature &signature = kernel.signature();
  TensorList tensors;
  orderArguments(signature, inputs, {}, tensors);
  Binding binding(signature, tensors);
  tensors.resize(signature.inputs.size()); // Sampling writes no result.

  Diagnostics diagnostics;
  std::vector<reference::Sample> samples;
  std::unique_ptr<Spec> spec =
      Spec::parse(kernel.text(), specName, diagnostics);
  if (!spec || !spec->sample(binding.getSpecialization(),
                             binding.attach(signature, tensors), steps, samples,
                             diagnostics))
    throw Error(diagnostics.text);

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
      fmt::print(stderr,
                 "warning: {} is not checked: even one row of it needs more "
                 "than --check-steps or the memory allows\n",
                 result.name);
      continue;
    }
    Tensor values = Tensor::empty(DType::F64, {std::ssize(sample.values)});
    std::ranges::copy(sample.values, values.data<double>());
    expectations.results.push_back(
        {result.name, values, std::move(sample.offsets)});
  }
  if (expectations.results.empty())
    fail("--check can check no result at these sizes");
  return expectations;
}

} // namespace attn::run
