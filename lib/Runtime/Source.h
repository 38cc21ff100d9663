#ifndef ATTN_RUNTIME_SOURCE_H
#define ATTN_RUNTIME_SOURCE_H

#include "Runtime/Executable.h"
#include "Runtime/Signature.h"
#include "attn/Error.h"

namespace attn {

struct Options;

/// What the compiler has to say. If a step succeeds, these are its warnings.
struct Diagnostics {
  std::string text;

  /// Throws all that has been said, and then `reason`.
  [[noreturn]] void fail(const std::string &reason = "") const {
    std::string all = text + reason;
    throw Error(all.erase(all.find_last_not_of('\n') + 1));
  }
};

/// Where a kernel's code comes from: the compiler, or an object file that it
/// wrote earlier. Methods throw on failure, and may be called from several
/// threads.
class Source {
public:
  virtual ~Source() = default;

  virtual const Signature &getSignature() const = 0;

  /// The row counts of the sweeps that have other code for few rows. `facts`
  /// has no `fewRows` yet.
  virtual std::vector<SizeExpr> getRowCounts(const Specialization &facts,
                                             const Options &options,
                                             Diagnostics &diagnostics) = 0;

  virtual Executable compile(const Specialization &facts,
                             const Options &options,
                             Diagnostics &diagnostics) = 0;

  /// Describes the kernels that `compile` makes, by running the call.
  virtual std::string explain(const Specialization &facts,
                              const Options &options, const attn_call &call,
                              Diagnostics &diagnostics) = 0;

  /// Runs the reference interpreter on the call's `sizes` and `tensors`.
  virtual void interpret(const Specialization &facts, const attn_call &call,
                         Diagnostics &diagnostics) = 0;
};

} // namespace attn

#endif // ATTN_RUNTIME_SOURCE_H
