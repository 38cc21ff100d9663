#include "Runtime/CPU/DefaultPool.h"

#include "Runtime/Fork.h"

#include <algorithm>
#include <atomic>
#include <cctype>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <memory>
#include <pthread.h>
#include <string_view>
#include <unistd.h>
#include <utility>

// libgomp's interface, so that any compiler can build this. The other OpenMP
// libraries have it too, and a program that loads one first shares its threads.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
void GOMP_parallel(void (*work)(void *), void *argument, unsigned threads,
                   unsigned flags);
int omp_get_active_level();
int omp_get_level();
int omp_get_max_active_levels();
int omp_get_max_threads();
int omp_get_num_places();
int omp_get_place_num_procs(int place);
void omp_get_place_proc_ids(int place, int *ids);
}
// NOLINTEND(readability-identifier-naming)

namespace attn {
namespace {

/// The threads that OpenMP keeps for one calling thread, that one included.
/// OpenMP ends the process if it cannot start another, so attn has to know when
/// it will try. Any smaller region, perhaps PyTorch's, makes some of them exit.
struct Team {
  /// The last one to leave frees the team.
  std::atomic<int> members = 0;
  /// A team that could not grow does not try again before this.
  std::chrono::steady_clock::time_point nextAttempt;
};

/// A team for each thread, which it leaves when it exits. Unlike thread_local,
/// this cannot abort for a lack of memory.
class Membership {
public:
  Membership() : isValid(pthread_key_create(&key, leave) == 0) {}
  ~Membership() {
    if (std::exchange(isValid, false))
      pthread_key_delete(key);
  }

  Team *get() const {
    return isValid ? static_cast<Team *>(pthread_getspecific(key)) : nullptr;
  }
  bool join(Team *team) const {
    Team *former = get();
    if (former == team)
      return true;
    if (!isValid || pthread_setspecific(key, team) != 0)
      return false;
    ++team->members;
    leave(former);
    return true;
  }

private:
  static void leave(void *team) {
    if (team && --static_cast<Team *>(team)->members == 0)
      delete static_cast<Team *>(team);
  }

  pthread_key_t key;
  bool isValid;
};

Membership asCaller, asWorker;

/// Null if its threads cannot be counted, or last for just one region.
Team *findTeam() {
  if (omp_get_level() > 0)
    return nullptr;
  if (Team *team = asCaller.get())
    return team;
  std::unique_ptr<Team> team(new (std::nothrow) Team);
  return team && asCaller.join(team.get()) ? team.release() : nullptr;
}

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

/// How many more threads like OpenMP's could run at once, up to `wanted`. It
/// starts them to find out, and they are gone when it returns.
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

/// The size that a team of `running` threads can safely take.
int chooseTeamSize(int running, int wanted) {
  // One to spare stands for what else OpenMP allocates.
  int missing = wanted - running,
      startable = countStartableThreads(missing + 1);
  if (startable > missing)
    return wanted;
  // The rest of the program needs some of what is left.
  return std::max(running, (running + startable + 1) / 2);
}

/// Taken from finding room for threads until they have started, so that two
/// callers never count on the same room.
Mutex growthMutex;

struct ParallelRegion {
  static void enter(void *argument) {
    auto &self = *static_cast<ParallelRegion *>(argument);
    if (pthread_equal(pthread_self(), self.caller)) {
      if (self.growing)
        self.growing.unlock();
    } else if (self.team) {
      asWorker.join(self.team);
    }
    self.work(self.argument);
  }

  void (*work)(void *);
  void *argument;
  Team *team;
  pthread_t caller = pthread_self();
  std::unique_lock<Mutex> growing{growthMutex, std::defer_lock};
};

} // namespace

int countDefaultThreads() { return omp_get_max_threads(); }

std::vector<int> listPinnedCores() {
  std::vector<int> cores;
  for (int place = 0; place < omp_get_num_places(); ++place) {
    std::size_t known = cores.size();
    cores.resize(known + omp_get_place_num_procs(place));
    omp_get_place_proc_ids(place, cores.data() + known);
  }
  return cores;
}

void runOnDefaultPool(void (*work)(void *), void *argument, int threads) {
  using Clock = std::chrono::steady_clock;
  Team *team = findTeam();
  if (!team && omp_get_active_level() >= omp_get_max_active_levels())
    return work(argument);
  ParallelRegion region{work, argument, team};
  int running = team ? team->members.load() : 1,
      size = std::min(running, threads);
  bool grows = size < threads && (!team || Clock::now() >= team->nextAttempt);
  if (grows) {
    region.growing.lock();
    size = chooseTeamSize(running, threads);
  }
  GOMP_parallel(ParallelRegion::enter, &region, size, /*flags=*/0);
  if (grows && team && team->members < threads)
    team->nextAttempt = Clock::now() + std::chrono::seconds(1);
}

} // namespace attn
