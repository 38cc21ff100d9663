#include "Runtime/Executor.h"

#include "Runtime/Memory.h"
#include "attn/Error.h"

#include <atomic>
#include <omp.h>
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

/// A forked child has none of OpenMP's threads, and libgomp waits for them
/// forever. The host may have started them, so this is registered on loading.
bool isForkedChild = false;
[[maybe_unused]] const int forkHandler =
    pthread_atfork(nullptr, nullptr, [] { isForkedChild = true; });

int countWorkers(int threads) {
  if (isForkedChild)
    return 1;
  return threads > 0 ? threads : omp_get_max_threads();
}

void launch(const attn_call *call, attn_task task, int64_t count) {
  if (count <= 1 || call->workers == 1) {
    KernelFloatMode mode;
    for (int64_t index = 0; index < count; ++index)
      task(call, index, 0);
    return;
  }
  alignas(64) std::atomic<int64_t> next = 0;
  // The team keeps its size even for few tasks: resizing it restarts threads.
#pragma omp parallel num_threads(call->workers)
  {
    KernelFloatMode mode;
    int worker = omp_get_thread_num();
    for (int64_t index = next++; index < count; index = next++)
      task(call, index, worker);
  }
}

} // namespace

int64_t getWorkspaceBytes(const Executable &executable, attn_call call,
                          int threads) {
  call.workers = countWorkers(threads);
  return executable.workspaceBytes(&call);
}

void execute(const Executable &executable, attn_call call, int threads,
             const Resources &resources) {
  int64_t failedCheck = 0;
  call.workers = countWorkers(threads);
  call.launch = launch;
  call.failed_check = &failedCheck;
  int64_t bytes = executable.workspaceBytes(&call);
  if (resources.workspace)
    checkWorkspace(resources, bytes, ATTN_WORKSPACE_ALIGNMENT);
  call.workspace =
      resources.workspace ? resources.workspace : getWorkspace(bytes);
  executable.entry(&call);
  if (failedCheck != 0)
    throw Error(executable.checkMessages.at(failedCheck - 1));
}

} // namespace attn
