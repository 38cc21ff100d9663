#ifndef ATTN_TEST_RUNTIME_MOCKDRIVER_H
#define ATTN_TEST_RUNTIME_MOCKDRIVER_H

#include <atomic>
#include <cstdint>

/// What tests see of a libcuda.so.1 that runs on the simulator. Its GPUs are an
/// sm_90, an sm_80 and an sm_75, unless CUDA_VISIBLE_DEVICES is empty.
struct MockDriver {
  static MockDriver &get();
  /// How many contexts this thread has pushed.
  static int getContextDepth();

  /// While set, waiting fails, and so does allocating unless the thread has
  /// relaxed its capture mode.
  std::atomic<bool> isCapturing = false;
  /// Which graph that is.
  std::atomic<uint64_t> capture = 1;
  /// Destroys all the graphs.
  static void destroyGraphs();

  std::atomic<int> allocations = 0, releases = 0, loads = 0, waits = 0,
                   fills = 0;
  /// The device memory that is allocated, and the most that ever was.
  std::atomic<int64_t> bytes = 0, peakBytes = 0;
  /// Of the last launch.
  std::atomic<void *> stream = nullptr;
  std::atomic<int> ordinal = 0;
};

#endif // ATTN_TEST_RUNTIME_MOCKDRIVER_H
