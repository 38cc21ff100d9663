#include "Runtime/CPU/Executor.h"

#include "Runtime/CPU/DefaultPool.h"
#include "Runtime/Fail.h"
#include "Runtime/Memory.h"

#include <algorithm>
#include <atomic>
#include <pthread.h>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace attn {
namespace {

/// While it lives, this thread flushes denormals (which can cost a hundred
/// cycles each), rounds to nearest and never traps, whatever its owner chose.
class KernelFloatMode {
public:
  KernelFloatMode() { set(kernelMode); }
  ~KernelFloatMode() { set(saved); }
  KernelFloatMode(const KernelFloatMode &) = delete;
  KernelFloatMode &operator=(const KernelFloatMode &) = delete;

private:
#if defined(__x86_64__)
  static constexpr uint64_t denormalsAreZero = 1 << 6;
  static constexpr uint64_t kernelMode =
      _MM_MASK_MASK | _MM_FLUSH_ZERO_ON | denormalsAreZero;
  static uint64_t get() { return _mm_getcsr(); }
  static void set(uint64_t mode) { _mm_setcsr(mode); }
#elif defined(__aarch64__)
  static constexpr uint64_t kernelMode = 1 << 24; // FPCR.FZ
  static uint64_t get() {
    uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void set(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
#error "attn runs on x86-64 and AArch64"
#endif

  uint64_t saved = get();
};

/// A forked child has none of the default pool's threads, and would wait for
/// them forever. The host may have started them, so this is registered on
/// loading.
bool isForkedChild = false;
[[maybe_unused]] const int forkHandler =
    pthread_atfork(nullptr, nullptr, [] { isForkedChild = true; });

int countWorkers(int threads, const ThreadPool *pool) {
  if (pool && !pool->run)
    fail("the thread pool has no run function");
  if (pool)
    return checkThreadCount(pool->threads, /*least=*/1);
  if (isForkedChild)
    return 1;
  return threads > 0 ? threads : countDefaultThreads();
}

struct PooledCall : attn_call {
  const ThreadPool *pool;
};

/// The tasks of one launch. When there are many, each worker starts on a share
/// of its own, so that one task's prefetches serve the next, and then helps
/// with the other shares.
class Job {
public:
  Job(const attn_call *call, attn_task task, int64_t count)
      : call(call), task(task), count(count),
        shares(std::clamp<int64_t>(count / leastPerShare, 1,
                                   std::min(call->workers, mostShares))) {}

  static void work(void *argument) {
    Job &job = *static_cast<Job *>(argument);
    KernelFloatMode mode;
    int64_t worker = job.workers.value++;
    for (int64_t turn = 0; turn < job.shares; ++turn)
      job.drain((worker + turn) % job.shares, worker);
  }

private:
  /// Long tasks come first, and fewer than this balance better in one queue.
  static constexpr int64_t leastPerShare = 16, mostShares = 32;

  void drain(int64_t share, int64_t worker) {
    int64_t each = (count + shares - 1) / shares, first = share * each;
    int64_t end = std::min(first + each, count);
    for (int64_t index = 0; (index = first + taken[share].value++) < end;)
      task(call, index, worker);
  }

  struct alignas(64) Counter {
    std::atomic<int64_t> value = 0;
  };
  const attn_call *call;
  attn_task task;
  int64_t count, shares;
  Counter workers, taken[mostShares];
};

thread_local int poolWaits = 0;

/// Nothing may unwind through compiled code.
void launch(const attn_call *call, attn_task task, int64_t count) noexcept {
  if (count <= 1 || call->workers == 1) {
    KernelFloatMode mode;
    for (int64_t index = 0; index < count; ++index)
      task(call, index, 0);
    return;
  }
  Job job(call, task, count);
  if (const ThreadPool *pool = static_cast<const PooledCall *>(call)->pool) {
    ++poolWaits;
    pool->run(pool->context, Job::work, &job,
              static_cast<int32_t>(std::min(count, call->workers)));
    --poolWaits;
  } else {
    // The team keeps its size even for few tasks: resizing it restarts threads.
    runOnDefaultPool(Job::work, &job, static_cast<int>(call->workers));
  }
}

} // namespace

int checkThreadCount(int threads, int least) {
  constexpr int most = 1024; // OpenMP aborts when it cannot start a thread.
  if (threads < least || threads > most)
    fail("the number of threads must be from {} to {}, not {}", least, most,
         threads);
  return threads;
}

bool isWaitingForPool() { return poolWaits > 0; }

int64_t getWorkspaceBytes(const Executable &executable, attn_call call,
                          int threads, const Resources &resources) {
  call.workers = countWorkers(threads, resources.pool);
  return executable.workspaceBytes(&call);
}

void execute(const Executable &executable, attn_call operands, int threads,
             const Resources &resources) {
  int64_t failedCheck = 0;
  PooledCall call{operands, resources.pool};
  call.workers = countWorkers(threads, resources.pool);
  call.launch = launch;
  call.failed_check = &failedCheck;
  int64_t bytes = executable.workspaceBytes(&call);
  std::shared_ptr<void> own;
  if (resources.workspace) {
    checkWorkspace(resources, bytes, ATTN_WORKSPACE_ALIGNMENT);
    call.workspace = resources.workspace;
  } else if (isWaitingForPool() && bytes >= 0) {
    own = allocate(bytes);
    call.workspace = own.get();
  } else {
    call.workspace = getWorkspace(bytes);
  }
  executable.entry(&call);
  if (failedCheck != 0)
    throw Error(executable.checkMessages.at(failedCheck - 1));
}

} // namespace attn
