#ifndef ATTN_RUNTIME_HEADROOM_H
#define ATTN_RUNTIME_HEADROOM_H

#include "Runtime/Fork.h"

#include <cstdint>
#include <string_view>

namespace attn {

/// Memory that a step of the compiler is counting on. LLVM aborts when an
/// allocation fails, so each step first makes sure of more than it can use.
class Headroom {
public:
  /// Throws unless there are `bytes`, beside those that others count on and
  /// what any compilation needs.
  explicit Headroom(int64_t bytes);
  /// To parse or differentiate it.
  static Headroom forSpec(std::string_view text) {
    constexpr int64_t bytesPerCharacter = 256;
    return Headroom(bytesPerCharacter * std::ssize(text));
  }
  ~Headroom();
  Headroom(const Headroom &) = delete;
  Headroom &operator=(const Headroom &) = delete;

  /// Adds the address space that so many new threads take, if there is enough.
  bool addThreads(int64_t count);

private:
  bool add(int64_t bytes);

  /// A child would count on the memory for ever.
  ForkGuard noFork;
  int64_t held = 0;
};

} // namespace attn

#endif // ATTN_RUNTIME_HEADROOM_H
