#ifndef ATTN_RUNTIME_GPU_DEVICEEXECUTOR_H
#define ATTN_RUNTIME_GPU_DEVICEEXECUTOR_H

#include "Runtime/Fork.h"
#include "Runtime/GPU/DeviceMemory.h"
#include "Runtime/GPU/Refusals.h"
#include "attn/Resources.h"

#include <map>
#include <thread>

namespace attn {

/// Runs a kernel's executables on one GPU, and keeps what they need there. Any
/// thread may call it. The executables must outlive it.
class DeviceExecutor {
public:
  explicit DeviceExecutor(GPU gpu) : gpu(std::move(gpu)) {}

  const GPU &getGPU() const { return gpu; }

  /// Queues `call`, whose `sizes` and `tensors` describe `tensors`. Once the
  /// code is loaded and the workspace is large enough, this neither waits nor
  /// allocates. If an earlier call is known to have been refused, it throws and
  /// queues nothing.
  void queue(const Executable &executable, const Signature &signature,
             const TensorList &tensors, const attn_call &call,
             const Resources &resources);

  /// Waits for the stream, or without one for all. Throws if a call there or in
  /// a graph was refused, and nothing has said so yet.
  void wait(std::optional<Device::Stream> stream);

  /// The same for tensors on the host: copies in, runs, waits and copies out.
  void runOnCopies(const Executable &executable, const Signature &signature,
                   const TensorList &tensors, const attn_call &call,
                   const Resources &resources);

private:
  /// What the calls on one stream share, and so take turns with. A graph may
  /// replay beside any other work, so each capture has lanes of its own.
  struct Lane {
    RecursiveMutex mutex;
    DeviceWorkspace workspace;
    std::vector<attn_view> views;
    /// Made for the first call with checks, under the executor's mutex.
    std::optional<Status> status;
    /// For a capture, this expires with the graph.
    std::optional<std::weak_ptr<void>> graph;
  };
  /// A stream, and the thread or the capture that it belongs to.
  template <typename Owner>
  using Lanes = std::map<std::pair<Device::Stream, Owner>, Lane>;

  Lane &getLane(Device::Stream stream, std::optional<uint64_t> capture = {});
  Device::Module &getModule(const Executable &executable);
  void *getZeros();
  Status &getStatus(Lane &lane);
  /// These give null if there is none. The second also frees the lanes of the
  /// graphs that have ended.
  static const std::string *takeRefusal(Lane &lane);
  const std::string *takeRefusalOfGraphs();

  GPU gpu;
  /// Guards the members below. Never take a lane's while holding it.
  Mutex mutex;
  std::map<const Executable *, std::unique_ptr<Device::Module>> modules;
  std::optional<Epilogue> epilogue;
  Lanes<std::thread::id> lanes;
  Lanes<uint64_t> capturedLanes;
  /// What a tensor with no elements points at.
  std::shared_ptr<void> zeros;
};

} // namespace attn

#endif // ATTN_RUNTIME_GPU_DEVICEEXECUTOR_H
