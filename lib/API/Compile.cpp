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

} // namespace attn
