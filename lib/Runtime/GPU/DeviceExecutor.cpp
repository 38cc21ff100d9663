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
                    const Signature &signature, const TensorList &tensors,
                    const Status *status) {
  std::vector<Device::Region> regions = {
      {"the workspace", call.workspace, executable.workspaceBytes(&call), true},
      {"an empty tensor", call.zeros, ATTN_EMPTY_BYTES, false}};
  if (status)
    std::ranges::copy(status->getRegions(), std::back_inserter(regions));
  for (size_t i = 0; i < tensors.size(); ++i)
    if (auto bytes = getFootprint(*tensors[i]);
        tensors[i]->gpu() && !bytes.empty())
      regions.push_back({getTensorName(signature, i), bytes.data(),
                         std::ssize(bytes), i >= signature.inputs.size()});
  call.target->permit(regions);
}

std::pair<Device::Stream, std::thread::id> getLaneKey(Device::Stream stream) {
  // CU_STREAM_PER_THREAD names a different stream in each thread.
  bool isPerThread = reinterpret_cast<uintptr_t>(stream) == 2;
  return {stream, isPerThread ? std::this_thread::get_id() : std::thread::id()};
}

} // namespace

DeviceExecutor::Lane &DeviceExecutor::getLane(Device::Stream stream,
                                              std::optional<uint64_t> capture) {
  std::scoped_lock lock(mutex);
  if (capture) {
    Lane &lane = capturedLanes[{stream, *capture}];
    if (!lane.graph) {
      auto token = std::make_shared<char>();
      lane.graph = token;
      gpu.device->tieToGraph(stream, std::move(token));
    }
    return lane;
  }
  return lanes[getLaneKey(stream)];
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

Status &DeviceExecutor::getStatus(Lane &lane) {
  std::scoped_lock lock(mutex);
  if (!epilogue)
    epilogue.emplace(*gpu.device);
  return lane.status ? *lane.status : lane.status.emplace(gpu);
}

const std::string *DeviceExecutor::takeRefusal(Lane &lane) {
  std::scoped_lock lock(lane.mutex);
  return lane.status ? lane.status->takeRefusal() : nullptr;
}

const std::string *DeviceExecutor::takeRefusalOfGraphs() {
  std::scoped_lock lock(mutex);
  for (auto next = capturedLanes.begin(); next != capturedLanes.end();) {
    Lane &lane = next->second;
    // Asked first, since a graph that has ended refuses nothing more.
    bool hasEnded = lane.graph->expired();
    if (lane.status)
      if (const std::string *message = lane.status->takeRefusal())
        return message;
    next = hasEnded ? capturedLanes.erase(next) : std::next(next);
  }
  return nullptr;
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

  int64_t bytes = executable.workspaceBytes(&queued);
  // Before any lock, since this may run the caller's code.
  queued.workspace =
      borrowWorkspace(resources, bytes, ATTN_GPU_WORKSPACE_ALIGNMENT);

  std::optional<uint64_t> capture = device.findCapture(resources.stream);
  Lane &lane = getLane(resources.stream, capture);
  std::scoped_lock lock(lane.mutex);
  const std::string *refusal = takeRefusal(lane);
  // Freeing memory has no place in a capture.
  if (!refusal && !capture)
    refusal = takeRefusalOfGraphs();
  if (refusal)
    fail("an earlier call of {} was refused on the GPU: {}", signature.name,
         *refusal);
  if (!queued.workspace)
    queued.workspace =
        lane.workspace.get(gpu, bytes, resources.stream, capture.has_value());
  lane.views.assign(call.tensors, call.tensors + tensors.size());
  queued.tensors = lane.views.data();

  bool hasEmptyTensor = false;
  for (size_t i = 0; i < tensors.size(); ++i) {
    bool isEmpty = tensors[i]->elementCount() == 0;
    lane.views[i].data = isEmpty ? queued.zeros : tensors[i]->data();
    hasEmptyTensor |= isEmpty;
  }
  // Setting them just once would mean waiting, for the other streams' sake.
  if (hasEmptyTensor)
    device.zero(queued.zeros, ATTN_EMPTY_BYTES, resources.stream);
  Status *status =
      executable.checkMessages.empty() ? nullptr : &getStatus(lane);
  queued.failed_check = status ? status->start(resources.stream) : nullptr;

  if (device.checksAccesses())
    permitAccesses(queued, executable, signature, tensors, status);
  executable.entry(&queued);
  if (queued.error)
    std::rethrow_exception(queued.error);
  if (status)
    epilogue->queue(executable, signature, tensors, *status, resources.stream);
}

void DeviceExecutor::wait(std::optional<Device::Stream> stream) {
  std::vector<Lane *> awaited;
  std::unique_lock lock(mutex);
  for (auto &[key, lane] : lanes)
    if (!stream || key == getLaneKey(*stream))
      awaited.push_back(&lane);
  // Otherwise the stream may be another GPU's. A graph replays on any.
  bool isUsed = !awaited.empty() || !capturedLanes.empty();
  lock.unlock();
  if (isUsed)
    gpu.device->synchronize(stream);
  for (Lane *lane : awaited)
    if (const std::string *refusal = takeRefusal(*lane))
      throw Error(*refusal);
  if (const std::string *refusal = takeRefusalOfGraphs())
    throw Error(*refusal);
}

void DeviceExecutor::runOnCopies(const Executable &executable,
                                 const Signature &signature,
                                 const TensorList &tensors,
                                 const attn_call &call,
                                 const Resources &resources) {
  if (resources.workspace || resources.allocate)
    fail("a workspace on the GPU needs the tensors to be there too");
  Staging staging(gpu, signature, tensors, resources.stream);
  // No other thread's call may come between this one and its status.
  std::scoped_lock lock(getLane(resources.stream).mutex);
  queue(executable, signature, staging.getTensors(), call, resources);
  wait(resources.stream);
  staging.copyResultsOut();
}

} // namespace attn
