#include "Callable.h"

#include <sstream>

namespace attn::python {

/// Each keeps the lines that follow it, which quote the spec or add notes.
static std::vector<std::string> splitWarnings(const std::string &report) {
  std::vector<std::string> warnings;
  std::istringstream lines(report);
  for (std::string line; std::getline(lines, line);)
    if (warnings.empty() || line.find("warning: ") != std::string::npos)
      warnings.push_back(line);
    else
      warnings.back() += "\n" + line;
  return warnings;
}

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

void Callable::wait() { getKernels().back().waitForAllStreams(); }

std::vector<std::string> Callable::takeWarnings() {
  std::string report;
  for (const Kernel &each : getKernels())
    for (const std::string &step : each.warnings())
      report += step + "\n";
  std::vector<std::string> fresh = splitWarnings(report);
  std::scoped_lock lock(mutex);
  std::erase_if(fresh, [&](const std::string &message) {
    return !warned.insert(message).second;
  });
  return fresh;
}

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
