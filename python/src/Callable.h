#ifndef ATTN_PYTHON_CALLABLE_H
#define ATTN_PYTHON_CALLABLE_H

#include "Runtime/Binding/Binding.h"
#include "Runtime/Fork.h"
#include "attn/Kernel.h"

namespace attn::python {

/// A kernel whose target may be left to its arguments. Nothing here touches
/// Python, so XLA's threads can use it too.
class Callable {
public:
  /// Without a `target`, a call runs where its tensors are.
  Callable(std::string text, std::string name, std::optional<Target> target,
           Options options);

  const Kernel &getKernel() const { return kernel; }
  /// The kernel for tensors that are on a GPU, or not.
  const Kernel &choose(bool onGPU);
  /// One or two.
  std::vector<Kernel> getKernels();
  const Signature &getSignature() const { return kernel.signature(); }
  int getThreads() const { return options.threads; }

  /// Waits for its calls on a GPU, on whatever streams they ran or a graph
  /// replays them.
  void wait();

  /// The compiler's warnings that this has not given before, one by one.
  std::vector<std::string> takeWarnings();

  /// Tells the results that these inputs give. Calls must not overlap, and the
  /// answer lasts until the next.
  const Binding &bind(Arguments inputs);

private:
  std::string text, name;
  Options options;
  bool followsArguments;
  Kernel kernel;

  /// Guards these two.
  Mutex mutex;
  std::optional<Kernel> gpuKernel;
  std::set<std::string> warned;

  TensorList tensors;
  std::vector<Binding> recent;
  size_t oldest = 0;
};

} // namespace attn::python

#endif // ATTN_PYTHON_CALLABLE_H
