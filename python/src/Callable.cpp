#include "Callable.h"

namespace attn::python {

static Options retarget(Options options, std::optional<Target> target) {
  options.target = target.value_or(Target::CPU);
  if (!target)
    options.gpu.clear();
  return options;
}

Callable::Callable(std::string text, std::string name,
                   std::optional<Target> target, Options options)
    : text(std::move(text)), name(std::move(name)), options(std::move(options)),
      followsArguments(!target),
      kernel(compile(this->text, retarget(this->options, target), this->name)) {
}

const Kernel &Callable::choose(bool onGPU) {
  if (!onGPU || !followsArguments)
    return kernel;
  std::scoped_lock lock(mutex);
  if (!gpuKernel)
    gpuKernel = compile(text, retarget(options, Target::CUDA), name);
  return *gpuKernel;
}

std::vector<Kernel> Callable::getKernels() {
  std::scoped_lock lock(mutex);
  if (gpuKernel)
    return {kernel, *gpuKernel};
  return {kernel};
}

void Callable::run(Arguments inputs, Arguments results, bool onGPU,
                   const Resources &resources) {
  if (onGPU)
    lastStream = resources.stream;
  choose(onGPU).run(inputs, results, resources);
}

void Callable::wait() { getKernels().back().wait(lastStream); }

const Binding &Callable::bind(Arguments inputs) {
  constexpr size_t capacity = 8;
  orderArguments(getSignature(), inputs, {}, tensors);
  for (const Binding &binding : recent)
    if (binding.fits(tensors))
      return binding;
  Binding binding(getSignature(), tensors);
  if (recent.size() < capacity)
    return recent.emplace_back(std::move(binding));
  return recent[oldest++ % capacity] = std::move(binding);
}

} // namespace attn::python
