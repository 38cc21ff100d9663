// What using a kernel costs besides running it.
//
//   attn-overhead SPEC
//
// SPEC takes q, k and v of four axes. Run it twice: the second time, the
// kernel comes from the disk cache.

#include <attn/attn.h>
#include <attn/c.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

template <typename Work>
static double getSeconds(Work work) {
  auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start)
      .count();
}

template <typename Call>
static double getBestNanoseconds(Call call) {
  constexpr int rounds = 50, calls = 2000;
  double best = 1;
  for (int round = 0; round < rounds; ++round)
    best = std::min(best, getSeconds([&] {
                      for (int i = 0; i < calls; ++i)
                        call();
                    }));
  return best / calls * 1e9;
}

int main(int argc, char **argv) {
  if (argc != 2) {
    std::fputs("usage: attn-overhead SPEC\n", stderr);
    return 1;
  }
  // With no batch there is no work, so the time is that of getting the code.
  const int64_t shape[] = {0, 8, 128, 64};
  float unused = 0;
  attn::Tensor x(&unused, shape);

  for (const char *turn : {"first", "second"}) {
    attn::CompileStatistics statistics;
    double seconds = getSeconds([&] {
      attn::Kernel kernel = attn::compileFile(argv[1]);
      kernel.run({x, x, x}, {x});
      statistics = kernel.statistics();
    });
    std::printf("the process's %s kernel, %s: %.1f ms\n", turn,
                statistics.loads ? "from the cache" : "compiled",
                seconds * 1e3);
  }

  // Overlap is checked only for tensors with elements, so these have the least.
  const int64_t least[] = {1, 1, 1, 1};
  float elements[4] = {};
  std::vector<attn::Tensor> tensors;
  std::vector<attn_tensor> views;
  for (float &element : elements) {
    tensors.emplace_back(&element, least);
    views.push_back({&element, ATTN_F32, 4, least, nullptr, ATTN_HOST});
  }
  attn::Kernel kernel = attn::compileFile(argv[1]);
  std::printf("a warm call on one element, from C++: %.0f ns\n",
              getBestNanoseconds([&] {
                kernel.run({tensors[0], tensors[1], tensors[2]}, {tensors[3]});
              }));
  attn_kernel *handle = attn_compile_file(argv[1], nullptr);
  std::printf("a warm call on one element, from C: %.0f ns\n",
              getBestNanoseconds([&] {
                attn_run(handle, views.data(), 3, &views[3], 1, nullptr);
              }));
  attn_free(handle);
}
