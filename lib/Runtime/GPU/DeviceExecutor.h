#ifndef ATTN_RUNTIME_GPU_DEVICEEXECUTOR_H
#define ATTN_RUNTIME_GPU_DEVICEEXECUTOR_H

#include "Runtime/Executable.h"
#include "Runtime/GPU/Staging.h"
#include "attn/Resources.h"

#include <map>
#include <mutex>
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
  /// allocates.
  void queue(const Executable &executable, const Signature &signature,
             const TensorList &tensors, const attn_call &call,
             const Resources &resources);

  /// Waits for the stream, if a call was queued on it. Throws if a check of the
  /// last such call failed.
  void wait(Device::Stream stream);

  /// The same for tensors on the host: copies in, runs, waits and copies out.
  void runOnCopies(const Executable &executable, const Signature &signature,
                   const TensorList &tensors, const attn_call &call,
                   const Resources &resources);

private:
  /// What the calls on one stream share, and so take turns with.
  struct Lane {
    std::recursive_mutex mutex;
    /// The last is the largest. A captured graph may still use the others.
    std::vector<std::shared_ptr<void>> workspaces;
    int64_t capacity = 0;
    std::vector<attn_view> views;
    /// The last call's code, and its status word if it has checks.
    const Executable *executable = nullptr;
    const int64_t *status = nullptr;
  };

  Lane &getLane(Device::Stream stream);
  Device::Module &getModule(const Executable &executable);
  void *getZeros();
  std::byte *getWorkspace(Lane &lane, int64_t bytes,
                          const Resources &resources);

  GPU gpu;
  /// Guards the members below.
  std::mutex mutex;
  std::map<const Executable *, std::unique_ptr<Device::Module>> modules;
  std::map<std::pair<Device::Stream, std::thread::id>, Lane> lanes;
  /// What a tensor with no elements points at.
  std::shared_ptr<void> zeros;
};

} // namespace attn

#endif // ATTN_RUNTIME_GPU_DEVICEEXECUTOR_H
