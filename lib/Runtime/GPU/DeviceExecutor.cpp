#include "Runtime/GPU/DeviceExecutor.h"

#include "Runtime/Fail.h"
#include "Runtime/GPU/Placement.h"
#include "Runtime/Memory.h"
#include "Runtime/Tensor/Layout.h"

#include <algorithm>
#include <climits>

namespace attn {
namespace {

/// A call, with what its callbacks need.
struct DeviceCall : attn_call {
  Device *target;
  Device::Module *module;
  Device::Stream stream;
  void *zeros;
  /// Exceptions cannot pass through compiled code.
  mutable std::exception_ptr error = nullptr;
};

template <typename Step>
void attempt(const attn_call *base, Step step) {
  const auto &call = *static_cast<const DeviceCall *>(base);
  try {
    if (!call.error)
      step(call);
  } catch (...) {
    call.error = std::current_exception();
  }
}

void launch(const attn_call *base, int64_t kernel, int64_t blocks,
            int64_t threads, int64_t sharedBytes, void **parameters) {
  attempt(base, [&](const DeviceCall &call) {
    const Device::Properties &device = call.target->getProperties();
    if (blocks > INT_MAX)
      fail("the call is too large for a GPU: a kernel would have 2^30 or more "
           "rows, columns or blocks");
    if (sharedBytes > device.sharedBytes)
      fail("the kernel needs {} bytes of shared memory, but {} has {}",
           sharedBytes, device.name, device.sharedBytes);
    if (blocks > 0)
      call.module->launch({kernel, blocks, threads, sharedBytes, parameters},
                          call.stream);
  });
}

void encode(const attn_call *base, const attn_tensor_box *given, void *map) {
  attempt(base, [&](const DeviceCall &call) {
    attn_tensor_box box = *given;
    std::span sizes(box.sizes, box.rank);
    // A map cannot be empty, but one element of zero reads the same.
    if (std::ranges::count(sizes, 0) != 0) {
      box.data = call.zeros;
      std::ranges::fill(sizes, 1);
    }
    for (int64_t axis = 1; axis < box.rank; ++axis)
      if (sizes[axis] == 1)
        box.strides[axis] = 0;
    call.target->encode(box, map);
  });
}

constexpr attn_device callbacks = {launch, encode};

void permitAccesses(const DeviceCall &call, const Executable &executable,
                    const Signature &signature, const TensorList &tensors) {
  std::vector<Device::Region> regions = {
      {"the workspace", call.workspace, executable.workspaceBytes(&call), true},
      {"an empty tensor", call.zeros, ATTN_EMPTY_BYTES, false}};
  if (call.failed_check)
    regions.push_back(
        {"the status word", call.failed_check, sizeof(int64_t), true});
  for (size_t i = 0; i < tensors.size(); ++i)
    if (auto bytes = getFootprint(*tensors[i]);
        tensors[i]->gpu() && !bytes.empty())
      regions.push_back({getTensorName(signature, i), bytes.data(),
                         std::ssize(bytes), i >= signature.inputs.size()});
  call.target->permit(regions);
}

} // namespace

DeviceExecutor::Lane &DeviceExecutor::getLane(Device::Stream stream) {
  // CU_STREAM_PER_THREAD names a different stream in each thread.
  bool isPerThread = reinterpret_cast<uintptr_t>(stream) == 2;
  std::scoped_lock lock(mutex);
  return lanes[{stream,
                isPerThread ? std::this_thread::get_id() : std::thread::id()}];
}

Device::Module &DeviceExecutor::getModule(const Executable &executable) {
  std::scoped_lock lock(mutex);
  std::unique_ptr<Device::Module> &module = modules[&executable];
  if (!module)
    module = gpu.device->load(executable.ptx, executable.kernelNames);
  return *module;
}

void *DeviceExecutor::getZeros() {
  std::scoped_lock lock(mutex);
  if (!zeros)
    zeros = gpu.allocate(ATTN_EMPTY_BYTES);
  return zeros.get();
}

std::byte *DeviceExecutor::getWorkspace(Lane &lane, int64_t bytes,
                                        const Resources &resources) {
  if (resources.workspace) {
    checkWorkspace(resources, bytes, ATTN_GPU_WORKSPACE_ALIGNMENT);
    return static_cast<std::byte *>(resources.workspace);
  }
  if (bytes < 0)
    fail("out of memory: the size of the workspace overflows");
  if (bytes == 0)
    return nullptr;
  if (bytes > lane.capacity) {
    // Doubling keeps all the old ones together smaller than the last.
    int64_t wanted = std::max(bytes, 2 * lane.capacity);
    lane.workspaces.push_back(gpu.allocate(wanted));
    lane.capacity = wanted;
  }
  return static_cast<std::byte *>(lane.workspaces.back().get());
}

void DeviceExecutor::queue(const Executable &executable,
                           const Signature &signature,
                           const TensorList &tensors, const attn_call &call,
                           const Resources &resources) {
  Device &device = *gpu.device;
  DeviceCall queued{call, &device, &getModule(executable), resources.stream,
                    getZeros()};
  queued.workers = device.getProperties().multiprocessors;
  queued.device = &callbacks;

  Lane &lane = getLane(resources.stream);
  std::scoped_lock lock(lane.mutex);
  lane.views.assign(call.tensors, call.tensors + tensors.size());
  queued.tensors = lane.views.data();
  std::byte *workspace =
      getWorkspace(lane, executable.getDeviceWorkspaceBytes(queued), resources);
  queued.workspace = workspace + executable.getStatusBytes();

  bool hasEmptyTensor = false;
  for (size_t i = 0; i < tensors.size(); ++i) {
    bool isEmpty = tensors[i]->elementCount() == 0;
    lane.views[i].data = isEmpty ? queued.zeros : tensors[i]->data();
    hasEmptyTensor |= isEmpty;
  }
  // Setting them just once would mean waiting, for the other streams' sake.
  if (hasEmptyTensor)
    device.zero(queued.zeros, ATTN_EMPTY_BYTES, resources.stream);
  queued.failed_check = nullptr;
  if (!executable.checkMessages.empty()) {
    queued.failed_check = reinterpret_cast<int64_t *>(workspace);
    device.zero(queued.failed_check, sizeof(int64_t), resources.stream);
  }
  lane.executable = &executable;
  lane.status = queued.failed_check;

  if (device.checksAccesses())
    permitAccesses(queued, executable, signature, tensors);
  executable.entry(&queued);
  if (queued.error)
    std::rethrow_exception(queued.error);
}

void DeviceExecutor::wait(Device::Stream stream) {
  Lane &lane = getLane(stream);
  std::scoped_lock lock(lane.mutex);
  if (!lane.executable)
    return;
  if (!lane.status)
    return gpu.device->synchronize(stream);
  int64_t status = 0;
  gpu.device->copyOut(&status, lane.status, sizeof(status), stream);
  if (status == 0)
    return;
  const std::vector<std::string> &messages = lane.executable->checkMessages;
  size_t place = static_cast<uint32_t>(status) - size_t{1};
  if (place >= messages.size())
    fail("the call's workspace was overwritten before its checks were read");
  throw Error(messages[place]);
}

void DeviceExecutor::runOnCopies(const Executable &executable,
                                 const Signature &signature,
                                 const TensorList &tensors,
                                 const attn_call &call,
                                 const Resources &resources) {
  if (resources.workspace)
    fail("a workspace on the GPU needs the tensors to be there too");
  Staging staging(gpu, signature, tensors, resources.stream);
  // No other thread's call may come between this one and its status.
  std::scoped_lock lock(getLane(resources.stream).mutex);
  queue(executable, signature, staging.getTensors(), call, resources);
  wait(resources.stream);
  staging.copyResultsOut();
}

} // namespace attn
