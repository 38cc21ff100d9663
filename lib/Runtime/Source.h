#ifndef ATTN_RUNTIME_SOURCE_H
#define ATTN_RUNTIME_SOURCE_H

#include "Runtime/Executable.h"
#include "Runtime/Signature.h"

#include <string_view>

namespace attn {

struct Options;

/// What the compiler has to say: errors if a step failed, else warnings.
struct Diagnostics {
  std::string text;
};

/// Where a kernel's code comes from: the compiler, or an object file that it
/// wrote earlier. Methods throw only for a lack of memory, and may be called
/// from several threads.
class Source {
public:
  virtual ~Source() = default;

  virtual const Signature &getSignature() const = 0;

  virtual std::optional<Executable>
  compile(const Specialization &specialization, const Options &options,
          Diagnostics &diagnostics) const = 0;

  /// Describes the kernels that `compile` makes, by running the call.
  virtual std::optional<std::string>
  explain(const Specialization &specialization, const Options &options,
          const attn_call &call, Diagnostics &diagnostics) const = 0;

  /// Runs the reference interpreter on the call's `sizes` and `tensors`.
  virtual bool interpret(const Specialization &specialization,
                         const attn_call &call,
                         Diagnostics &diagnostics) const = 0;
};

} // namespace attn

#endif // ATTN_RUNTIME_SOURCE_H
