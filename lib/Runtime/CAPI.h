// What the two halves of the C API share.

#ifndef ATTN_RUNTIME_CAPI_H
#define ATTN_RUNTIME_CAPI_H

#include "Runtime/Fail.h"
#include "attn/Kernel.h"
#include "attn/c.h"

struct attn_kernel { // NOLINT(readability-identifier-naming)
  attn::Kernel kernel;
};

namespace attn::capi {

void setLastError(const char *message) noexcept;

/// Keeps the exceptions of `body` from reaching C.
template <typename Body>
int guard(Body body) noexcept {
  try {
    body();
    return ATTN_OK;
  } catch (const std::exception &error) {
    setLastError(error.what());
  }
  return ATTN_ERROR;
}

/// The same for a `body` that gives a kernel.
template <typename Body>
attn_kernel *makeKernel(Body body) noexcept {
  std::unique_ptr<attn_kernel> made;
  guard([&] { made = std::make_unique<attn_kernel>(attn_kernel{body()}); });
  return made.release();
}

template <typename T>
T *notNull(T *pointer, std::string_view what) {
  if (!pointer)
    fail("{} is null", what);
  return pointer;
}

/// A later version may give `reserved` a meaning.
void requireZeros(std::span<const int64_t> reserved, std::string_view owner);

} // namespace attn::capi

#endif // ATTN_RUNTIME_CAPI_H
