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
  auto parse = [&](Diagnostics &diagnostics) {
    Headroom headroom = Headroom::forSpec(text.substr(0, maxSpecBytes));
    return std::make_unique<Spec>(text, name, diagnostics, options.cache);
  };
  return Kernel(std::make_shared<Kernel::Program>(options, parse));
}

Kernel compileFile(const std::string &path, const Options &options) {
  return compile(readSpec(path), options, path);
}

static Spec &getSpec(Source &source) {
  auto *spec = dynamic_cast<Spec *>(&source);
  if (!spec)
    fail("{} was compiled ahead of time, and has no spec",
         source.getSignature().name);
  return *spec;
}

static Kernel derive(const auto &program, Derivative kind,
                     const Differentiation &which) {
  Diagnostics diagnostics;
  Spec &spec = getSpec(*program.source);
  Headroom headroom = Headroom::forSpec(spec.getText());
  std::string text = reportingLackOfMemory(
      [&] { return spec.derive(kind, which.wrt, which.of, diagnostics); });
  return compile(text, program.options,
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
  return std::string(getSpec(*program->source).getText());
}

} // namespace attn
