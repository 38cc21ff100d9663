
#include "Runtime/CPU/DefaultPool.h"

#include <cstdlib>
#include <gtest/gtest.h>
#include <thread>

namespace attn {
namespace {

int countCoresOfANewThread() {
  cpu_set_t cores = {};
  std::thread([&] { sched_getaffinity(0, sizeof cores, &cores); }).join();
  return CPU_COUNT(&cores);
}

void reportCoresAndExit() {
  runOnDefaultPool([](void *) {}, nullptr, countDefaultThreads());
  std::cerr << countCoresOfANewThread() << ' ';
  {
    Unpinned meanwhile;
    std::cerr << countCoresOfANewThread() << ' ';
  }
  std::cerr << countCoresOfANewThread();
  std::exit(0);
}

TEST(UnpinnedDeathTest, NewThreadsGetAllCoresMeanwhile) {
  // OpenMP reads its settings once, so this takes a new process.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  std::string cores = std::to_string(countCoresOfANewThread());
  setenv("OMP_PROC_BIND", "true", /*replace=*/1);
  setenv("OMP_PLACES", "threads", /*replace=*/1);
  EXPECT_EXIT(reportCoresAndExit(), testing::ExitedWithCode(0),
              "^1 " + cores + " 1$");
  unsetenv("OMP_PROC_BIND");
  unsetenv("OMP_PLACES");
}

} // namespace
} // namespace attn
