#ifndef ATTN_RUN_CHECK_H
#define ATTN_RUN_CHECK_H

#include "Compare.h"
#include "Compiler/Spec.h"
#include "Runtime/Binding/Binding.h"

namespace attn::run {

/// What the interpreter can say of one call.
class Reference {
public:
  /// If a whole run would take more than `steps`, or more memory than there is,
  /// it computes some rows of each result.
  Reference(const Kernel &kernel, Arguments inputs, std::string specName,
            double steps);

  /// The results that the call should give.
  Expectations run();
  /// For each result, the least precise type that it may be rounded to.
  std::vector<DType> findCoarsestTypes();
  /// Those of each result, or 0 if even one element costs too much.
  const std::vector<reference::Magnitudes> &measure();

private:
  void ask(const std::function<void(reference::Interpreter &)> &use);

  const Kernel &kernel;
  Arguments inputs;
  std::string specName;
  double steps;
  Diagnostics diagnostics;
  Spec spec;
  TensorList tensors;
  Binding binding;
  std::vector<reference::Magnitudes> magnitudes;
};

} // namespace attn::run

#endif // ATTN_RUN_CHECK_H
