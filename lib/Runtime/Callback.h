#ifndef ATTN_RUNTIME_CALLBACK_H
#define ATTN_RUNTIME_CALLBACK_H

namespace attn {

/// Marks the time in which a call runs its caller's code: a thread pool, an
/// allocator or a poll. That code may call a kernel too, which must then leave
/// alone what this thread keeps from call to call.
class CallbackScope {
public:
  CallbackScope() { ++depth; }
  ~CallbackScope() { --depth; }
  CallbackScope(const CallbackScope &) = delete;
  CallbackScope &operator=(const CallbackScope &) = delete;

  static bool isActive() { return depth > 0; }

private:
  static inline thread_local int depth = 0;
};

} // namespace attn

#endif // ATTN_RUNTIME_CALLBACK_H
