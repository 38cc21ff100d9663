// Processes that run out of threads or memory, or that fork at a bad time.

#include "API/Window.h"

#include <atomic>
#include <fstream>
#include <sys/resource.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

namespace attn::test {
namespace {

/// Runs `body` in a new process, whose OpenMP works as a forked child's does
/// not.
#define EXPECT_SURVIVES(body)                                                  \
  GTEST_FLAG_SET(death_test_style, "threadsafe");                              \
  EXPECT_EXIT((body(), _exit(testing::Test::HasFailure())),                    \
              testing::ExitedWithCode(0), "")

/// While it lives, the process can map only so many more MiB.
class AddressLimit {
public:
  explicit AddressLimit(rlim_t mebibytes) {
    rlim_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    getrlimit(RLIMIT_AS, &saved);
    rlimit limit{pages * getpagesize() + (mebibytes << 20), saved.rlim_max};
    setrlimit(RLIMIT_AS, &limit);
  }
  ~AddressLimit() { setrlimit(RLIMIT_AS, &saved); }

private:
  rlimit saved;
};

TEST(Limits, ACallRunsOnTheThreadsThatCanStart) {
  auto body = [] {
    Kernel many = compile(windowSpec, {.threads = 200}),
           few = compile(windowSpec, {.threads = 2});
    Window in(8, 200, 8);
    in.runOn(few);
    many.workspaceBytes({in.q, in.k, in.v, in.width});
    auto runShortOfStacks = [&] {
      AddressLimit limit(100);
      in.expectAnswer(in.runOn(many));
    };
    // OpenMP drops its threads for the small team, and has to start them again.
    std::jthread([&] {
      in.runOn(many);
      in.runOn(few);
      std::this_thread::sleep_for(std::chrono::milliseconds(200));
      runShortOfStacks();
    }).join();
    runShortOfStacks();
  };
  EXPECT_SURVIVES(body);
}

TEST(Limits, CompilingThrowsUntilThereIsMemoryEnough) {
  auto body = [] {
    Window in(2, 60, 16);
    for (rlim_t mebibytes = 0;; mebibytes += 4) {
      AddressLimit limit(mebibytes);
      try {
        compile(windowSpec).gradient()(in.q, in.k, in.v, in.width, in.q);
        EXPECT_GT(mebibytes, 0);
        // There is no room for a thread yet.
        EXPECT_LT(mebibytes, 200);
        return;
      } catch (const Error &error) {
        ASSERT_THAT(error.what(), testing::HasSubstr("out of memory"));
      }
    }
  };
  EXPECT_SURVIVES(body);
}

TEST(Limits, AChildForkedDuringACompilationCompiles) {
  Kernel kernel = compile(windowSpec);
  std::atomic<bool> isDone = false;
  std::jthread busy([&] {
    for (int features = 17; !isDone; ++features)
      Window(1, 20, features).runOn(kernel);
  });
  for (int round = 0; round < 2; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    pid_t child = fork();
    if (child == 0) {
      alarm(60);
      Window in(1, 20, 8);
      in.expectAnswer(in.runOn(kernel));
      _exit(HasFailure());
    }
    isDone = round == 1;
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
}

} // namespace
} // namespace attn::test
