#include "API/Window.h"

#include <cfenv>
#include <latch>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

namespace attn::test {
namespace {

using Threads = OnEachTarget;
INSTANTIATE_ON_EACH_TARGET(Threads);

TEST_P(Threads, EightCallAtOnce) {
  constexpr int count = 8;
  std::latch start(count);
  std::vector<std::jthread> threads(count);
  for (int i = 0; i < count; ++i)
    threads[i] = std::jthread([&, i] {
      Window in(2, 60 + i, i % 2 ? 8 : 16);
      start.arrive_and_wait();
      for (int repeat = 0; repeat < 5; ++repeat)
        in.expectAnswer(in.runOn(kernel));
    });
  threads.clear();
  EXPECT_EQ(kernel.statistics().compilations,
            GetParam() == Target::CPU ? 2 : 0);
}

TEST(Compilations, EightRunAtOnce) {
  constexpr int count = 8;
  std::latch start(count);
  std::vector<std::jthread> threads(count);
  for (int i = 0; i < count; ++i)
    threads[i] = std::jthread([&, i] {
      Window in(2, 60, 8 + i);
      start.arrive_and_wait();
      in.expectAnswer(in.runOn(compile(windowSpec)));
    });
}

TEST_P(Threads, AForkedChildCalls) {
  Window in(4, 100, 8);
  std::vector<float> before = toVector(in.runOn(kernel));
  pid_t child = fork();
  if (child == 0) {
    alarm(60);
    bool isSame = toVector(in.runOn(kernel)) == before;
    Window uncompiled(4, 100, 16);
    uncompiled.expectAnswer(uncompiled.runOn(kernel));
    _exit(isSame && !HasFailure() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_P(Threads, TheCallerKeepsItsFloatMode) {
  Window in(4, 100, 8);
  std::fesetround(FE_DOWNWARD);
  in.runOn(kernel);
  volatile float one = 1, smallest = std::numeric_limits<float>::min();
  EXPECT_LT(one - 1e-20F, 1);
  EXPECT_GT(smallest / 2, 0);
  std::fesetround(FE_TONEAREST);
}

TEST(ThreadCount, DoesNotChangeABit) {
  Window in(3, 700, 16);
  in.width = 700;
  auto runWith = [&](int threads) {
    return toVector(in.runOn(compile(windowSpec, {.threads = threads})));
  };
  std::vector<float> serial = runWith(1);
  EXPECT_EQ(runWith(2), serial);
  EXPECT_EQ(runWith(5), serial);
}

} // namespace
} // namespace attn::test
