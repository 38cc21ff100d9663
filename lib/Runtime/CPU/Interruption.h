#ifndef ATTN_RUNTIME_CPU_INTERRUPTION_H
#define ATTN_RUNTIME_CPU_INTERRUPTION_H

#include "Runtime/CPU/FloatMode.h"
#include "Runtime/Executable.h"

#include <atomic>
#include <chrono>
#include <exception>
#include <functional>
#include <pthread.h>
#include <semaphore.h>

namespace attn {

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
  void await(sem_t &semaphore) noexcept;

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
  void pollIfDue() noexcept;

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

} // namespace attn

#endif // ATTN_RUNTIME_CPU_INTERRUPTION_H
