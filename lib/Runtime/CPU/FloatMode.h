#ifndef ATTN_RUNTIME_CPU_FLOATMODE_H
#define ATTN_RUNTIME_CPU_FLOATMODE_H

#include <cstdint>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace attn {

/// While it lives, this thread's floating-point unit is in another mode.
class FloatMode {
public:
  explicit FloatMode(uint64_t mode) { set(mode); }
  ~FloatMode() { set(saved); }
  FloatMode(const FloatMode &) = delete;
  FloatMode &operator=(const FloatMode &) = delete;

  // Kernels flush denormals (which can cost a hundred cycles each), round to
  // nearest and never trap, whatever the thread's owner chose.
#if defined(__x86_64__)
  static constexpr uint64_t denormalsAreZero = 1 << 6;
  static constexpr uint64_t ofKernels =
      _MM_MASK_MASK | _MM_FLUSH_ZERO_ON | denormalsAreZero;
  static uint64_t get() { return _mm_getcsr(); }
  static void set(uint64_t mode) { _mm_setcsr(mode); }
#elif defined(__aarch64__)
  static constexpr uint64_t ofKernels = 1 << 24; // FPCR.FZ
  static uint64_t get() {
    uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void set(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
#error "attn runs on x86-64 and AArch64"
#endif

private:
  uint64_t saved = get();
};

} // namespace attn

#endif // ATTN_RUNTIME_CPU_FLOATMODE_H
