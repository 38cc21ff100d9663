#include "Runtime/Binding/Arguments.h"

#include "Runtime/Fail.h"

#include <algorithm>

namespace attn {
namespace {

using Parameters = std::vector<Signature::Parameter>;

/// `kind` is "input" or "result".
void place(Arguments arguments, const Parameters &parameters,
           std::string_view kind, const Tensor **slots) {
  auto listing = [&] {
    return fmt::format("the {}s are {}", kind,
                       fmt::join(getNames(parameters), ", "));
  };
  for (size_t i = 0; i < arguments.size(); ++i) {
    std::string_view name = arguments[i].name;
    size_t slot = i;
    if (!name.empty())
      slot = std::ranges::find(parameters, name, &Signature::Parameter::name) -
             parameters.begin();
    if (slot >= parameters.size() && name.empty())
      fail("{} {}s were given, but {}", arguments.size(), kind, listing());
    if (slot >= parameters.size())
      fail("there is no {} named '{}'; {}", kind, name, listing());
    if (slots[slot])
      fail("the {} {} was given twice", kind, parameters[slot].name);
    slots[slot] = &arguments[i].tensor;
  }
}

} // namespace

void orderArguments(const Signature &signature, Arguments inputs,
                    Arguments results, TensorList &tensors) {
  size_t inputCount = signature.inputs.size();
  tensors.assign(inputCount + signature.results.size(), nullptr);
  place(inputs, signature.inputs, "input", tensors.data());
  place(results, signature.results, "result", tensors.data() + inputCount);
  for (size_t i = 0; i < inputCount; ++i)
    if (!tensors[i])
      fail("the input {} is missing; the inputs are {}",
           signature.inputs[i].name,
           fmt::join(getNames(signature.inputs), ", "));
}

std::vector<std::string> getNames(const Parameters &parameters) {
  std::vector<std::string> names(parameters.size());
  std::ranges::transform(parameters, names.begin(),
                         &Signature::Parameter::name);
  return names;
}

} // namespace attn
