#include "Runtime/Fork.h"

#include <cassert>
#include <pthread.h>

namespace attn {
namespace {

/// Guards read and a fork writes. It goes first, or busy threads would starve
/// it.
constexpr pthread_rwlock_t openGate =
    PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
pthread_rwlock_t gate = openGate;
thread_local int guards = 0;
bool wasForked = false;

// A thread that forks under its own guard cannot wait. NVIDIA's driver does
// that, to start a helper program.
[[maybe_unused]] const int forkHandlers = pthread_atfork(
    /*before*/
    [] {
      if (guards == 0)
        pthread_rwlock_wrlock(&gate);
    },
    /*in the parent*/
    [] {
      if (guards == 0)
        pthread_rwlock_unlock(&gate);
    },
    /*in the child*/
    [] {
      wasForked = true;
      if (guards == 0)
        gate = openGate;
    });

} // namespace

void ForkGuard::enter() noexcept {
  if (guards++ == 0)
    pthread_rwlock_rdlock(&gate);
}

void ForkGuard::leave() noexcept {
  assert(guards > 0 && "a guard is left on the thread that entered it");
  if (--guards == 0)
    pthread_rwlock_unlock(&gate);
}

bool isForkedChild() { return wasForked; }

} // namespace attn
