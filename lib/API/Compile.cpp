// The part of Kernel.h that needs the compiler.

#include "Compiler/Spec.h"
#include "Compiler/SpecText.h"
#include "Runtime/Fail.h"
#include "Runtime/Headroom.h"
#include "Runtime/Program.h"
#include "Simulator/Simulator.h"

namespace attn {

std::shared_ptr<Device> openSimulator(const std::string &gpu) {
  return sim::createDevice(gpu.empty() ? "sm_90a" : gpu);
}

Kernel compile(std::string_view text, const Options &options,
               std::string_view name) {
  Diagnostics diagnostics;
  Headroom headroom = Headroom::forSpec(text.substr(0, maxSpecBytes));
  std::unique_ptr<Spec> spec = reportingLackOfMemory(
      [&] { return Spec::parse(text, name, diagnostics, options.cache); });
  return Kernel(std::make_shared<Kernel::Program>(std::move(spec), options,
                                                  std::move(diagnostics)));
}

Kernel compileFile(const std::string &path, const Options &options) {
  return compile(readSpec(path), options, path);
}

static const Spec &getSpec(const Source &source) {
  const auto *spec = dynamic_cast<const Spec *>(&source);
  if (!spec)
    fail("{} was compiled ahead of time, and has no spec",
         source.getSignature().name);
  return *spec;
}

static Kernel derive(const auto &program, Derivative kind,
                     const Differentiation &which) {
  Diagnostics diagnostics;
  const Spec &spec = getSpec(program.getSource());
  Headroom headroom = Headroom::forSpec(spec.getText());
  std::optional<std::string> text = reportingLackOfMemory(
      [&] { return spec.derive(kind, which.wrt, which.of, diagnostics); });
  if (!text)
    throw Error(diagnostics.text.erase(diagnostics.text.size() - 1));
  return compile(*text, program.getOptions(),
                 "<derivative of " + spec.getSignature().name + ">");
}

Kernel Kernel::gradient(const Differentiation &which) const {
  return derive(*program, Derivative::Gradient, which);
}

TrainingPair Kernel::trainingPair(const Differentiation &which) const {
  return {derive(*program, Derivative::Forward, which),
          derive(*program, Derivative::Backward, which)};
}

Kernel Kernel::tangent(const Differentiation &which) const {
  return derive(*program, Derivative::Tangent, which);
}

std::string Kernel::text() const {
  return std::string(getSpec(program->getSource()).getText());
}

} // namespace attn
