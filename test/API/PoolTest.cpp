#include "API/Window.h"

#include <functional>
#include <thread>

namespace attn::test {
namespace {

using Work = void (*)(void *);

class Pool : public testing::Test {
protected:
  Tensor runOn(const ThreadPool &pool) {
    return kernel({in.q, in.k, in.v, in.width}, {}, {.pool = &pool})[0];
  }

  Kernel kernel = compile(windowSpec);
  Window in{8, 300, 8};
};

TEST_F(Pool, LendsItsThreads) {
  int started = 0;
  auto run = [](void *count, Work work, void *argument, int32_t threads) {
    std::vector<std::jthread> team(threads);
    for (std::jthread &thread : team)
      thread = std::jthread(work, argument);
    *static_cast<int *>(count) = threads;
  };
  EXPECT_EQ(toVector(runOn({3, run, &started})), toVector(in.runOn(kernel)));
  EXPECT_EQ(started, 3);
}

TEST_F(Pool, MayGiveTheWaitingThreadAnotherCall) {
  std::function<void()> steal = [&] {
    Window alike(8, 300, 8), larger(8, 100, 64);
    alike.expectAnswer(alike.runOn(kernel));
    larger.expectAnswer(larger.runOn(kernel));
  };
  auto run = [](void *other, Work work, void *argument, int32_t count) {
    (*static_cast<std::function<void()> *>(other))();
    while (count-- > 0)
      work(argument);
  };
  in.expectAnswer(runOn({2, run, &steal}));
}

TEST_F(Pool, IsChecked) {
  EXPECT_ERROR(runOn({2, nullptr, nullptr}), "no run function");
  EXPECT_ERROR(runOn({0, [](void *, Work, void *, int32_t) {}, nullptr}),
               "from 1 to 1024, not 0");
}

} // namespace
} // namespace attn::test
