#include "API/Window.h"

#include <attn/c.h>

#include <atomic>
#include <fstream>
#include <malloc.h>

static std::atomic<int64_t> allocations = 0;

// NOLINTBEGIN(readability-identifier-naming): glibc's names.
extern "C" void *__libc_malloc(size_t bytes);
extern "C" void *__libc_memalign(size_t alignment, size_t bytes);

/// These two replace the C library's in every part of the process.
extern "C" void *malloc(size_t bytes) noexcept {
  ++allocations;
  return __libc_malloc(bytes);
}
extern "C" int posix_memalign(void **memory, size_t alignment,
                              size_t bytes) noexcept {
  ++allocations;
  return (*memory = __libc_memalign(alignment, bytes)) ? 0 : ENOMEM;
}
// NOLINTEND(readability-identifier-naming)

namespace attn::test {
namespace {

/// The allocations of `call` the first time, and of the next ten times.
template <typename Call>
std::pair<int64_t, int64_t> countAllocations(Call call) {
  int64_t start = allocations;
  call();
  int64_t cold = allocations - start;
  call(); // OpenMP's threads finish starting.
  start = allocations;
  for (int i = 0; i < 10; ++i)
    call();
  return {cold, allocations - start};
}

const auto onlyWhenCold = testing::Pair(testing::Gt(0), 0);

TEST(Cost, AWarmCallAllocatesNothing) {
  Kernel kernel = compile(windowSpec);
  Window in(4, 200, 8);
  Tensor width = in.width, out = makeRandom(in.q.shape());
  EXPECT_THAT(
      countAllocations([&] { kernel.run({in.q, in.k, in.v, width}, {out}); }),
      onlyWhenCold);
}

constexpr const char *doubling = R"(attn.graph @f(%x: float[N]) -> (out) {
  %y = attn.map "n" (%x * 2)
  attn.return %y
})";

TEST(Cost, AWarmCallFromCAllocatesNothing) {
  attn_kernel *kernel = attn_compile(doubling, nullptr);
  float x = 1, y = 0;
  const int64_t one = 1;
  attn_tensor in{&x, ATTN_F32, 1, &one, nullptr, ATTN_HOST}, out = in;
  out.data = &y;
  EXPECT_THAT(
      countAllocations([&] { attn_run(kernel, &in, 1, &out, 1, nullptr); }),
      onlyWhenCold);
  EXPECT_EQ(y, 2);
  attn_free(kernel);
}

TEST(Cost, DroppedKernelsLeaveNoMemory) {
  Tensor x = makeRandom({3});
  auto getBytesAfter = [&](int kernels) {
    while (kernels-- > 0)
      compile(doubling)(x);
    int64_t mappedPages = 0;
    std::ifstream("/proc/self/statm") >> mappedPages;
    return std::pair<int64_t, int64_t>(mallinfo2().uordblks, mappedPages);
  };
  constexpr int kernels = 1000;
  auto [heapBefore, pagesBefore] = getBytesAfter(50);
  auto [heap, pages] = getBytesAfter(kernels);
  // The least that each kernel could leak is 32 bytes, or a page of code.
  EXPECT_LT(heap - heapBefore, 32 * kernels);
  EXPECT_LT(pages - pagesBefore, kernels);
}

} // namespace
} // namespace attn::test
