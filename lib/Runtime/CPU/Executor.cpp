#include "Runtime/CPU/Executor.h"

#include "Runtime/CPU/DefaultPool.h"
#include "Runtime/CPU/FloatMode.h"
#include "Runtime/Callback.h"
#include "Runtime/Fail.h"
#include "Runtime/Fork.h"
#include "Runtime/Memory.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <pthread.h>
#include <semaphore.h>

namespace attn {
namespace {

/// Runs Resources::poll during one call on the CPU, and tells the workers to
/// stop once that has thrown. Make it on the calling thread.
class Interruption {
public:
  /// There is no polling in the `unbroken` launches, so all or none of them
  /// run.
  Interruption(const std::function<void()> &poll, Launches unbroken)
      : poll(poll), unbroken(unbroken) {}

  /// False if the launch is to be skipped.
  bool startLaunch() {
    mayPoll = poll && (launch < unbroken.begin || launch >= unbroken.end);
    ++launch;
    return !isStopped;
  }

  /// For any worker, as often as it likes.
  bool shouldStop() noexcept {
    // A small call never reads the clock.
    if (isPollingThread() && ++questions % questionsPerLook == 0)
      pollIfDue();
    return isStopped.load(std::memory_order_relaxed);
  }

  /// Whether this thread should wait for other workers with `await`. Waking
  /// from that is slow, which only a long call does not notice.
  bool isWatching() const { return isPollingThread() && isLong; }
  /// Takes from the semaphore, and polls meanwhile.
  void await(sem_t &semaphore) noexcept {
    constexpr int64_t second = 1'000'000'000;
    while (true) {
      std::chrono::nanoseconds end = Clock::now().time_since_epoch() + interval;
      timespec deadline{end.count() / second, end.count() % second};
      if (sem_clockwait(&semaphore, CLOCK_MONOTONIC, &deadline) == 0)
        return;
      pollIfDue();
    }
  }

  /// Throws what the poll threw, if it did.
  void rethrow() const {
    if (error)
      std::rethrow_exception(error);
  }

private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds interval{50};
  static constexpr unsigned questionsPerLook = 8;

  bool isPollingThread() const {
    return mayPoll && pthread_equal(pthread_self(), caller);
  }
  void pollIfDue() noexcept {
    if (due == Clock::time_point())
      due = Clock::now() + interval;
    if (error || Clock::now() < due)
      return;
    isLong = true;
    try {
      FloatMode mode(callersMode);
      CallbackScope scope;
      poll();
    } catch (...) {
      // Nothing may unwind through compiled code.
      error = std::current_exception();
      isStopped = true;
    }
    due = Clock::now() + interval;
  }

  const std::function<void()> &poll;
  const Launches unbroken;
  const pthread_t caller = pthread_self();
  const uint64_t callersMode = FloatMode::get();
  int64_t launch = 0;
  bool mayPoll = false;
  std::atomic<bool> isStopped = false;

  /// The rest is the calling thread's, and off the line that all workers read.
  alignas(64) unsigned questions = 0;
  bool isLong = false;
  Clock::time_point due;
  std::exception_ptr error;
};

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
