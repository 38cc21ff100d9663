// The half of the C API that compiles.

#include "Runtime/CAPI.h"

using namespace attn;
using namespace attn::capi;

static_assert(ATTN_TARGET_CUDA_SIM == static_cast<int>(Target::CUDASim));

static Options convert(const attn_options *given) {
  if (!given)
    return {};
  requireZeros(given->reserved, "attn_options");
  if (given->target < ATTN_TARGET_CPU || given->target > ATTN_TARGET_CUDA_SIM)
    fail("there is no target {}", given->target);
  return {.target = static_cast<Target>(given->target),
          .cpu = given->cpu ? given->cpu : "",
          .threads = given->threads,
          .gpu = given->gpu ? given->gpu : ""};
}

attn_kernel *attn_compile(const char *spec, const attn_options *options) {
  return makeKernel(
      [&] { return compile(notNull(spec, "the spec"), convert(options)); });
}

attn_kernel *attn_compile_file(const char *path, const attn_options *options) {
  return makeKernel(
      [&] { return compileFile(notNull(path, "the path"), convert(options)); });
}

attn_kernel *attn_gradient(const attn_kernel *kernel, const char *const *wrt,
                           size_t count) {
  return makeKernel([&] {
    Differentiation which;
    for (size_t i = 0; i < count; ++i)
      which.wrt.emplace_back(notNull(notNull(wrt, "wrt")[i], "a name in wrt"));
    return notNull(kernel, "the kernel")->kernel.gradient(which);
  });
}
