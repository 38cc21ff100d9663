// The part of Kernel.h that differentiates.

#include "Compiler/Spec.h"
#include "Runtime/Fail.h"
#include "Runtime/Headroom.h"
#include "Runtime/Program.h"

namespace attn {

static const Spec &getSpec(const Source &source) {
  const auto *spec = dynamic_cast<const Spec *>(&source);
  if (!spec)
    fail("{} was compiled ahead of time, and has no spec",
         source.getSignature().name);
  return *spec;
}

static Kernel derive(const Source &source, const Options &options,
                     Derivative kind, const Differentiation &which) {
  Diagnostics diagnostics;
  const Spec &spec = getSpec(source);
  Headroom headroom = Headroom::forSpec(spec.getText());
  std::optional<std::string> text = reportingLackOfMemory(
      [&] { return spec.derive(kind, which.wrt, which.of, diagnostics); });
  if (!text)
    throw Error(diagnostics.text.erase(diagnostics.text.size() - 1));
  return compile(*text, options,
                 "<derivative of " + source.getSignature().name + ">");
}

Kernel Kernel::gradient(const Differentiation &which) const {
  return derive(program->getSource(), program->getOptions(),
                Derivative::Gradient, which);
}

TrainingPair Kernel::trainingPair(const Differentiation &which) const {
  auto half = [&](Derivative kind) {
    return derive(program->getSource(), program->getOptions(), kind, which);
  };
  return {half(Derivative::Forward), half(Derivative::Backward)};
}

Kernel Kernel::tangent(const Differentiation &which) const {
  return derive(program->getSource(), program->getOptions(),
                Derivative::Tangent, which);
}

std::string Kernel::text() const {
  return std::string(getSpec(program->getSource()).getText());
}

} // namespace attn
