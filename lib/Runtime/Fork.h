// A forked child has only the thread that forked. The locks that others held
// stay taken, LLVM's among them, and what they were changing stays half done.
// So a fork waits until no thread is at such work.

#ifndef ATTN_RUNTIME_FORK_H
#define ATTN_RUNTIME_FORK_H

#include <mutex>

namespace attn {

/// While one lives, a fork on any other thread waits. Guards may nest. Never
/// run the user's code under one: Python forks while it holds its own lock.
class ForkGuard {
public:
  ForkGuard() { enter(); }
  ~ForkGuard() { leave(); }
  ForkGuard(const ForkGuard &) = delete;
  ForkGuard &operator=(const ForkGuard &) = delete;

  static void enter() noexcept;
  static void leave() noexcept;
};

/// A lock that no forked child finds taken.
template <typename Base>
class ForkSafe {
public:
  void lock() {
    ForkGuard::enter();
    base.lock();
  }
  void unlock() {
    base.unlock();
    ForkGuard::leave();
  }

private:
  Base base;
};

using Mutex = ForkSafe<std::mutex>;
using RecursiveMutex = ForkSafe<std::recursive_mutex>;

/// Whether this process was forked from one that had loaded attn.
bool isForkedChild();

} // namespace attn

#endif // ATTN_RUNTIME_FORK_H
