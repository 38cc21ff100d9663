#ifndef ATTN_RUNTIME_GPU_DEVICE_H
#define ATTN_RUNTIME_GPU_DEVICE_H

#include "attn/abi.h"

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

namespace attn {

/// A GPU, real or simulated. Any thread may call it, and it throws Error.
/// Work on one stream runs in order, and a device may finish it at once.
class Device {
public:
  /// A CUstream. Null is the default stream.
  using Stream = void *;

  struct Properties {
    std::string name;
    /// The compute capability: 90 for 9.0.
    int capability = 0;
    int64_t multiprocessors = 0;
    /// The most shared memory that one block may have.
    int64_t sharedBytes = 0;
  };

  struct KernelCall {
    /// A position in the names that the module was loaded with.
    int64_t kernel;
    /// Both along x, and positive.
    int64_t blocks, threads;
    /// Dynamic shared memory.
    int64_t sharedBytes;
    /// Points at each parameter's value.
    void **parameters;
  };

  /// Loaded PTX. It must not outlive its device.
  class Module {
  public:
    virtual ~Module() = default;
    virtual void launch(const KernelCall &launch, Stream stream) = 0;
  };

  /// Device memory that a call may touch.
  struct Region {
    /// A tensor's name, "the workspace" or "the status word".
    std::string name;
    const void *begin;
    int64_t bytes;
    bool writable;
  };

  virtual ~Device() = default;

  virtual const Properties &getProperties() const = 0;

  /// `kernels` names the entries that will be launched.
  virtual std::unique_ptr<Module>
  load(const std::string &ptx, std::span<const std::string> kernels) = 0;

  /// Writes a tensor map at `map`. `box` meets the conditions of
  /// cuTensorMapEncodeTiled: no size is zero, and the address and the strides
  /// are multiples of 16.
  virtual void encode(const attn_tensor_box &box, void *map) = 0;

  /// Unset memory that starts at a multiple of 256. `bytes` is positive.
  virtual void *allocate(int64_t bytes) = 0;
  /// Waits for the work that may use the memory.
  virtual void release(void *memory) noexcept = 0;

  /// The host's memory, which kernels can reach at the same address.
  virtual void *allocateMapped(int64_t bytes) = 0;
  virtual void releaseMapped(void *memory) noexcept = 0;

  /// These two return when the copy is done.
  virtual void copyIn(void *device, const void *host, int64_t bytes,
                      Stream stream) = 0;
  virtual void copyOut(void *host, const void *device, int64_t bytes,
                       Stream stream) = 0;
  /// Queued like a launch.
  virtual void zero(void *device, int64_t bytes, Stream stream) = 0;
  /// Without a `stream`, waits for all of them.
  virtual void synchronize(std::optional<Stream> stream) = 0;

  /// If a graph is capturing the stream, a number that no other capture has.
  virtual std::optional<uint64_t> findCapture(Stream stream) { return {}; }
  /// Keeps `token` until the graph that is capturing the stream can no longer
  /// run. Dropping the token must not call the device.
  virtual void tieToGraph(Stream stream, std::shared_ptr<void> token) {}

  /// The seconds that the device spends on what `queue` puts on the stream.
  virtual double time(const std::function<void()> &queue, Stream stream) = 0;

  /// A device that checks accesses says so here. Each call then tells it, from
  /// the launching thread, all that the launches to come may touch. Regions
  /// may overlap.
  virtual bool checksAccesses() const { return false; }
  virtual void permit(std::span<const Region> regions) {}
};

/// A GPU in its primary context, which the CUDA runtime and PyTorch use too.
/// Throws if there is no driver or no such GPU, or if the GPU is too old.
std::shared_ptr<Device> openCUDADevice(int ordinal);

} // namespace attn

#endif // ATTN_RUNTIME_GPU_DEVICE_H
