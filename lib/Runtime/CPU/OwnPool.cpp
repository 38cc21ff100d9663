#include "Runtime/CPU/DefaultPool.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace attn {
namespace {

/// Serves one caller at a time. Its threads sleep between jobs.
class Pool {
public:
  /// False if another caller has the pool.
  bool run(void (*function)(void *), void *data, int helpers) {
    std::unique_lock lock(mutex);
    if (work)
      return false;
    try {
      for (; started < helpers; ++started)
        std::thread([this] { serve(); }).detach();
    } catch (const std::exception &) { // NOLINT(bugprone-empty-catch)
      // Fewer threads give the same result.
    }
    work = function;
    argument = data;
    wanted = helpers;
    lock.unlock();
    posted.notify_all();
    function(data);

    lock.lock();
    wanted = 0; // There is nothing left for those that wake late.
    finished.wait(lock, [&] { return running == 0; });
    work = nullptr;
    return true;
  }

private:
  [[noreturn]] void serve() {
    std::unique_lock lock(mutex);
    while (true) {
      posted.wait(lock, [&] { return wanted > 0; });
      --wanted;
      ++running;
      lock.unlock();
      work(argument);
      lock.lock();
      if (--running == 0)
        finished.notify_one();
    }
  }

  std::mutex mutex;
  std::condition_variable posted, finished;
  void (*work)(void *) = nullptr;
  void *argument = nullptr;
  int started = 0, wanted = 0, running = 0;
};

} // namespace

int countDefaultThreads() {
  static const unsigned count = std::thread::hardware_concurrency();
  return static_cast<int>(std::max(count, 1U));
}

std::vector<int> listPinnedCores() { return {}; }

void runOnDefaultPool(void (*work)(void *), void *argument, int threads) {
  static Pool &pool = *new Pool; // Its threads outlive main.
  if (!pool.run(work, argument, threads - 1))
    work(argument);
}

} // namespace attn
