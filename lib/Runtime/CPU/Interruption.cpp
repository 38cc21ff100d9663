#include "Runtime/CPU/Interruption.h"

#include "Runtime/Callback.h"

namespace attn {

void Interruption::pollIfDue() noexcept {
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

void Interruption::await(sem_t &semaphore) noexcept {
  constexpr int64_t second = 1'000'000'000;
  while (true) {
    std::chrono::nanoseconds end = Clock::now().time_since_epoch() + interval;
    timespec deadline{end.count() / second, end.count() % second};
    if (sem_clockwait(&semaphore, CLOCK_MONOTONIC, &deadline) == 0)
      return;
    pollIfDue();
  }
}

} // namespace attn
