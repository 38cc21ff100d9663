#include "Runtime/CPU/Executor.h"

#include "Runtime/CPU/DefaultPool.h"
#include "Runtime/CPU/Interruption.h"
#include "Runtime/Callback.h"
#include "Runtime/Fail.h"
#include "Runtime/Fork.h"
#include "Runtime/Memory.h"

#include <algorithm>
#include <atomic>

namespace attn {
namespace {

int countWorkers(int threads, const ThreadPool *pool) {
  if (pool && !pool->run)
    fail("the thread pool has no run function");
  if (pool)
    return checkThreadCount(pool->threads, /*least=*/1);
  // A child has none of the default pool's threads, and would wait for them.
  if (isForkedChild())
    return 1;
  return threads > 0 ? threads : countDefaultThreads();
}

struct PooledCall : attn_call {
  const ThreadPool *pool;
  Interruption &interruption;
};

Interruption &getInterruption(const attn_call *call) {
  return static_cast<const PooledCall *>(call)->interruption;
}

/// The tasks of one launch. When there are many, each worker starts on a share
/// of its own, so that one task's prefetches serve the next, and then helps
/// with the other shares.
class TaskQueue {
public:
  TaskQueue(const attn_call *call, attn_task task, int64_t count)
      : call(call), task(task), count(count),
        shares(std::clamp<int64_t>(count / leastPerShare, 1,
                                   std::min(call->workers, mostShares))) {
    sem_init(&finished, /*pshared=*/0, 0);
  }
  ~TaskQueue() { sem_destroy(&finished); }

  static void work(void *argument) {
    TaskQueue &job = *static_cast<TaskQueue *>(argument);
    FloatMode mode(FloatMode::ofKernels);
    int64_t worker = job.workers.value++;
    for (int64_t turn = 0; turn < job.shares; ++turn)
      job.drain((worker + turn) % job.shares, worker);

    // Waiting in the pool, the calling thread could not poll.
    sem_post(&job.finished);
    Interruption &interruption = getInterruption(job.call);
    for (; interruption.isWatching() && job.awaited < job.workers.value;
         ++job.awaited)
      interruption.await(job.finished);
  }

private:
  /// Long tasks come first, and fewer than this balance better in one queue.
  static constexpr int64_t leastPerShare = 16, mostShares = 32;

  void drain(int64_t share, int64_t worker) {
    int64_t each = (count + shares - 1) / shares, first = share * each;
    int64_t end = std::min(first + each, count);
    for (int64_t index = 0; (index = first + taken[share].value++) < end &&
                            !getInterruption(call).shouldStop();)
      task(call, index, worker);
  }

  struct alignas(64) Counter {
    std::atomic<int64_t> value = 0;
  };
  const attn_call *call;
  attn_task task;
  int64_t count, shares;
  Counter workers, taken[mostShares];
  /// Each worker posts once, and the calling thread may take some of those.
  sem_t finished;
  int64_t awaited = 0;
};

/// Nothing may unwind through compiled code.
void launch(const attn_call *call, attn_task task, int64_t count) noexcept {
  Interruption &interruption = getInterruption(call);
  if (!interruption.startLaunch())
    return;
  if (count <= 1 || call->workers == 1) {
    FloatMode mode(FloatMode::ofKernels);
    for (int64_t index = 0; index < count && !interruption.shouldStop();
         ++index)
      task(call, index, 0);
    return;
  }
  TaskQueue job(call, task, count);
  if (const ThreadPool *pool = static_cast<const PooledCall *>(call)->pool) {
    CallbackScope scope;
    pool->run(pool->context, TaskQueue::work, &job,
              static_cast<int32_t>(std::min(count, call->workers)));
  } else {
    // The team keeps its size even for few tasks: resizing it restarts threads.
    runOnDefaultPool(TaskQueue::work, &job, static_cast<int>(call->workers));
  }
}

} // namespace

int checkThreadCount(int threads, int least) {
  constexpr int most = 1024;
  if (threads < least || threads > most)
    fail("the number of threads must be from {} to {}, not {}", least, most,
         threads);
  return threads;
}

int64_t getWorkspaceBytes(const Executable &executable, attn_call call,
                          int threads, const Resources &resources) {
  call.workers = countWorkers(threads, resources.pool);
  return executable.workspaceBytes(&call);
}

void execute(const Executable &executable, attn_call operands, int threads,
             const Resources &resources, bool updatesInPlace) {
  int64_t failedCheck = 0;
  Interruption interruption(resources.poll,
                            updatesInPlace ? executable.updates : Launches());
  PooledCall call{operands, resources.pool, interruption};
  call.workers = countWorkers(threads, resources.pool);
  call.launch = launch;
  call.failed_check = &failedCheck;
  call.should_stop = [](const attn_call *call) -> int32_t {
    return getInterruption(call).shouldStop();
  };
  int64_t bytes = executable.workspaceBytes(&call);
  std::shared_ptr<void> own;
  call.workspace = borrowWorkspace(resources, bytes, ATTN_WORKSPACE_ALIGNMENT);
  if (!call.workspace)
    call.workspace = CallbackScope::isActive() ? (own = allocate(bytes)).get()
                                               : getWorkspace(bytes);
  executable.entry(&call);
  interruption.rethrow();
  if (failedCheck != 0)
    throw Error(executable.checkMessages.at(failedCheck - 1));
}

} // namespace attn
