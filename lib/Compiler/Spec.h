#ifndef ATTN_COMPILER_SPEC_H
#define ATTN_COMPILER_SPEC_H

#include "Runtime/Executable.h"
#include "Runtime/Signature.h"

#include <string_view>

namespace attn {

/// What the compiler has to say: errors if a step failed, else warnings.
struct Diagnostics {
  std::string text;
};

/// A parsed and verified spec: the compiler as the API sees it. No method
/// throws, and all may be called from several threads.
class Spec {
public:
  /// `name` is the file name that diagnostics show. Null on failure.
  static std::unique_ptr<Spec>
  parse(std::string_view text, std::string_view name, Diagnostics &diagnostics);
  ~Spec();

  const Signature &getSignature() const;

  /// `cpu` is an LLVM processor name, or empty for the host.
  std::optional<Executable> compile(const Specialization &specialization,
                                    std::string_view cpu,
                                    Diagnostics &diagnostics) const;

  /// Describes the kernels that `compile` makes, by running the call.
  std::optional<std::string> explain(const Specialization &specialization,
                                     std::string_view cpu,
                                     const attn_call &call,
                                     Diagnostics &diagnostics) const;

  /// The same code as an object file.
  std::optional<std::string> emit(const Specialization &specialization,
                                  std::string_view cpu,
                                  Diagnostics &diagnostics) const;

  /// Runs the reference interpreter on the call's `sizes` and `tensors`.
  bool interpret(const Specialization &specialization, const attn_call &call,
                 Diagnostics &diagnostics) const;

private:
  struct State;
  explicit Spec(std::unique_ptr<State> state);
  std::unique_ptr<State> state;
};

} // namespace attn

#endif // ATTN_COMPILER_SPEC_H
