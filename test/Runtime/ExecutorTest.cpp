#include "Runtime/CPU/Executor.h"

#include "Support/Errors.h"

#include <atomic>
#include <cfenv>
#include <cstring>
#include <limits>
#include <sys/wait.h>
#include <unistd.h>

namespace attn {
namespace {

/// Stands in for compiled code: it launches `count` tasks that call `body`.
struct Job {
  int64_t count;
  std::function<void(const attn_call &, int64_t task, int64_t worker)> body;
  int64_t workspaceBytes = 0;

  void run(int threads) {
    static constexpr auto self = [](const attn_call *call) -> Job & {
      return *static_cast<Job *>(call->tensors->data);
    };
    Executable executable;
    executable.checkMessages = {"first", "second"};
    executable.workspaceBytes = [](const attn_call *call) {
      return self(call).workspaceBytes;
    };
    executable.entry = [](const attn_call *call) {
      attn_task task = [](const attn_call *call, int64_t task, int64_t worker) {
        self(call).body(*call, task, worker);
      };
      call->launch(call, task, self(call).count);
    };
    attn_view view = {this, {}, {}};
    attn_call call = {};
    call.tensors = &view;
    execute(executable, call, threads);
  }
};

bool runsEachTaskOnce(int threads) {
  std::vector<std::atomic<int>> runs(1000), busy(threads);
  Job{std::ssize(runs),
      [&](const attn_call &, int64_t task, int64_t worker) {
        bool isAlone = busy.at(worker)++ == 0;
        runs[task] += isAlone;
        --busy[worker];
      }}
      .run(threads);
  return std::ranges::all_of(runs, [](auto &count) { return count == 1; });
}

bool flushesDenormals() {
  volatile float smallest = std::numeric_limits<float>::min();
  return std::bit_cast<uint32_t>(smallest / 2) == 0;
}

TEST(Executor, RunsEachTaskOnce) {
  EXPECT_TRUE(runsEachTaskOnce(1));
  EXPECT_TRUE(runsEachTaskOnce(3));
}

TEST(Executor, RunsInAForkedChild) {
  ASSERT_TRUE(runsEachTaskOnce(2));
  pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(runsEachTaskOnce(2) ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(Executor, SetsTheFloatModeForTasksAlone) {
  for (int threads : {1, 2}) {
    std::atomic<int> flushed = 0;
    std::fesetround(FE_UPWARD);
    Job{100, [&](auto &, int64_t, int64_t) { flushed += flushesDenormals(); }}
        .run(threads);
    EXPECT_EQ(flushed, 100);
    EXPECT_FALSE(flushesDenormals());
    volatile float one = 1;
    EXPECT_GT(one + 1e-20F, 1);
    std::fesetround(FE_TONEAREST);
  }
}

TEST(Executor, ReusesAndGrowsTheWorkspace) {
  void *workspace = nullptr;
  Job job{1, {}};
  job.body = [&](const attn_call &call, int64_t, int64_t) {
    workspace = std::memset(call.workspace, 1, job.workspaceBytes);
  };
  auto runWith = [&](int64_t bytes) {
    job.workspaceBytes = bytes;
    job.run(1);
    return workspace;
  };
  runWith(100);
  void *large = runWith(10'000'000);
  EXPECT_EQ(runWith(100), large);
  EXPECT_ERROR(runWith(int64_t{1} << 60), "out of memory");
  EXPECT_ERROR(runWith(-8), "overflows");
  EXPECT_NE(runWith(100), nullptr);
}

TEST(Executor, ThrowsTheMessageOfAFailedCheck) {
  Job job{1, [](auto &call, int64_t, int64_t) { *call.failed_check = 2; }};
  EXPECT_ERROR(job.run(1), "second");
}

} // namespace
} // namespace attn
