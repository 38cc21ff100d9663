#ifndef ATTN_RUNTIME_FAIL_H
#define ATTN_RUNTIME_FAIL_H

#include "attn/Error.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace attn {

/// Throws an Error. LLVM is not exception-safe, so never call this beneath it.
template <typename... Values>
[[noreturn]] void fail(fmt::format_string<Values...> format,
                       Values &&...values) {
  throw Error(fmt::format(format, std::forward<Values>(values)...));
}

/// Runs `step`, and turns a failure of `new` into an Error.
template <typename Step>
auto reportingLackOfMemory(Step step) try {
  return step();
} catch (const std::bad_alloc &) {
  throw Error("out of memory");
}

} // namespace attn

#endif // ATTN_RUNTIME_FAIL_H
