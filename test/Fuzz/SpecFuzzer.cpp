// Any text is refused with an attn::Error or is a spec. A spec can be run by
// the reference interpreter, and so can its derivatives, which are printed and
// parsed again on the way.

#include "Runtime/Signature.h"
#include "attn-run/Check.h"
#include "attn-run/RandomInputs.h"
#include "attn/Error.h"

#include <cstdlib>

using namespace attn;

static void interpret(const Kernel &kernel) try {
  const Signature &signature = kernel.signature();
  SizeValues sizes;
  for (const std::string &name : signature.sizes)
    sizes[name] = 2;
  std::vector<std::optional<Tensor>> tensors(signature.inputs.size());
  run::makeUpInputs(signature, sizes, DType::F32, /*seed=*/0, tensors);
  std::vector<Argument> inputs;
  inputs.reserve(tensors.size());
  for (const std::optional<Tensor> &tensor : tensors)
    inputs.emplace_back(*tensor);
  // A spec may ask for any amount of work. This samples the larger ones.
  run::runReference(kernel, inputs, signature.name, /*steps=*/2e4);
} catch (const Error &) { // NOLINT(bugprone-empty-catch)
}

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) try {
  Kernel kernel =
      compile({data, size}, {.target = Target::Reference, .cache = false});
  interpret(kernel);
  interpret(size % 2 ? kernel.gradient() : kernel.tangent());
  return 0;
} catch (const Error &error) {
  // A refusal says why.
  if (*error.what() == '\0')
    std::abort();
  return 0;
}
