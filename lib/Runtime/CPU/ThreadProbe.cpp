#include "Runtime/CPU/ThreadProbe.h"

#include <cctype>
#include <csignal>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <pthread.h>
#include <string_view>
#include <unistd.h>

namespace attn {
namespace {

/// Zero for the system's default. The variables hold a number and a unit, as in
/// "16M", which is KiB if it is left out.
size_t getOpenMPStackBytes() {
  for (const char *name : {"OMP_STACKSIZE", "GOMP_STACKSIZE"}) {
    const char *setting = std::getenv(name);
    if (!setting)
      continue;
    char *unit = nullptr;
    size_t count = std::strtoull(setting, &unit, 10);
    while (std::isspace(*unit))
      ++unit;
    size_t power =
        std::string_view("bkmg").find(*unit ? std::tolower(*unit) : 'k');
    if (count > 0 && power != std::string_view::npos)
      return count << (10 * power);
  }
  return 0;
}

struct Probe {
  static void *run(void *argument) {
    auto &self = *static_cast<Probe *>(argument);
    self.id = gettid();
    std::scoped_lock lock(*self.gate);
    return nullptr;
  }

  std::mutex *gate;
  pthread_t thread;
  pid_t id;
};

} // namespace

int countStartableThreads(int wanted) {
  std::unique_ptr<Probe[]> probes(new (std::nothrow) Probe[wanted]);
  if (!probes)
    return 0;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  if (size_t bytes = getOpenMPStackBytes())
    pthread_attr_setstacksize(&attributes, bytes);
  std::mutex gate;
  std::unique_lock closed(gate);
  int started = 0;
  for (; started < wanted; ++started) {
    Probe &probe = probes[started];
    probe.gate = &gate;
    if (pthread_create(&probe.thread, &attributes, Probe::run, &probe) != 0)
      break;
  }
  closed.unlock();
  pthread_attr_destroy(&attributes);

  // Linux counts a thread against its limits for a moment after it is joined,
  // and for longer under a debugger.
  int patience = 1000;
  for (int i = 0; i < started; ++i) {
    pthread_join(probes[i].thread, nullptr);
    while (tgkill(getpid(), probes[i].id, /*signal=*/0) == 0 && patience-- > 0)
      usleep(10);
  }
  return started;
}

} // namespace attn
