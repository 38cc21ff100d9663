#ifndef ATTN_COMPILER_SPEC_H
#define ATTN_COMPILER_SPEC_H

#include "Autodiff/Derivative.h"
#include "Runtime/Source.h"

namespace attn {

namespace cpu {
struct Machine;
} // namespace cpu
namespace jit {
class Unit;
} // namespace jit
namespace reference {
class Interpreter;
} // namespace reference
struct SpecState;

/// A parsed and verified spec: the compiler as the API sees it.
class Spec : public Source {
public:
  /// `name` is the file name that diagnostics show. Null on failure. With
  /// `useCache`, the text is only parsed once the disk cache lacks an answer.
  static std::unique_ptr<Spec> parse(std::string_view text,
                                     std::string_view name,
                                     Diagnostics &diagnostics,
                                     bool useCache = false);
  ~Spec() override;

  const Signature &getSignature() const override;
  std::optional<Executable> compile(const Specialization &specialization,
                                    const Options &options,
                                    Diagnostics &diagnostics) const override;
  std::optional<std::string> explain(const Specialization &specialization,
                                     const Options &options,
                                     const attn_call &call,
                                     Diagnostics &diagnostics) const override;
  bool interpret(const Specialization &specialization, const attn_call &call,
                 Diagnostics &diagnostics) const override;
  /// Lets `use` ask the reference interpreter about the call.
  bool withInterpreter(
      const Specialization &specialization, const attn_call &call,
      Diagnostics &diagnostics,
      const std::function<void(reference::Interpreter &)> &use) const;

  /// The text that was parsed.
  std::string_view getText() const;
  /// The text of the spec of a derivative. `wrt` names inputs and `of` names
  /// results; an empty list stands for all that are floats.
  std::optional<std::string> derive(Derivative kind,
                                    const std::vector<std::string> &wrt,
                                    const std::vector<std::string> &of,
                                    Diagnostics &diagnostics) const;

  /// Adds the functions that `compile` would load to `unit`, with names that
  /// start with `prefix`. The result has all but their addresses.
  std::optional<Executable> emit(const Specialization &specialization,
                                 const cpu::Machine &machine, jit::Unit &unit,
                                 std::string_view prefix,
                                 Diagnostics &diagnostics) const;

private:
  explicit Spec(std::unique_ptr<SpecState> state);
  std::unique_ptr<SpecState> state;
};

} // namespace attn

#endif // ATTN_COMPILER_SPEC_H
