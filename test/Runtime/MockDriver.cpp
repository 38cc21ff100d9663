// The numbers here are those of cuda.h, and not taken from the code under test.

#include "Runtime/MockDriver.h"

#include "Runtime/GPU/CUDADriver.h"
#include "Simulator/Simulator.h"
#include "attn/Error.h"

#include <chrono>
#include <cstdio>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <vector>

using attn::Device;

namespace {

constexpr int success = 0, invalidValue = 1, outOfMemory = 2, noDevice = 100,
              invalidContext = 201, invalidPTX = 218, unsupportedPTX = 222,
              illegalAddress = 700, captureUnsupported = 900;
constexpr int capabilities[] = {90, 80, 75};
constexpr size_t memoryBytes = size_t{1} << 30;

struct Context {
  int ordinal;
  std::unique_ptr<Device> device;
  std::map<const void *, int64_t> memory = {}, mapped = {};
};

struct Function {
  Context *context;
  std::unique_ptr<Device::Module> module;
  unsigned sharedLimit = 48 << 10;
};

struct Module {
  std::string ptx;
  std::deque<Function> functions = {};
};

using Event = std::chrono::steady_clock::time_point;

using UserObject = std::shared_ptr<void>;

std::mutex mutex;
/// What the graphs own.
std::vector<UserObject> graphs;
thread_local std::vector<Context *> contexts;
thread_local int captureMode = 0;

/// Runs `step` in the thread's context. The simulator's errors give `failure`.
template <typename Step>
int inContext(Step step, int failure = invalidValue) {
  if (contexts.empty())
    return invalidContext;
  std::scoped_lock lock(mutex);
  try {
    return step(*contexts.back());
  } catch (const attn::Error &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return failure;
  }
}

bool spoilsCapture() {
  return MockDriver::get().isCapturing && captureMode != 2;
}

bool holds(const Context &context, const void *address, size_t bytes) {
  auto after = context.memory.upper_bound(address);
  if (after == context.memory.begin())
    return false;
  auto [begin, size] = *std::prev(after);
  return static_cast<const char *>(address) + bytes <=
         static_cast<const char *>(begin) + size;
}

int copy(void *to, const void *from, size_t bytes, const void *onDevice) {
  return inContext([&](Context &context) {
    if (!holds(context, onDevice, bytes))
      return invalidValue;
    std::memcpy(to, from, bytes);
    return success;
  });
}

int wait() {
  ++MockDriver::get().waits;
  return inContext([](Context &) {
    return MockDriver::get().isCapturing ? captureUnsupported : success;
  });
}

} // namespace

MockDriver &MockDriver::get() {
  static MockDriver driver;
  return driver;
}

int MockDriver::getContextDepth() { return static_cast<int>(contexts.size()); }

void MockDriver::destroyGraphs() { graphs.clear(); }

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int cuInit(unsigned) {
  const char *visible = std::getenv("CUDA_VISIBLE_DEVICES");
  return visible && !*visible ? noDevice : success;
}

int cuGetErrorString(int, const char **text) {
  *text = "refused by the mock";
  return success;
}

int cuDeviceGetCount(int *count) {
  *count = std::size(capabilities);
  return success;
}

int cuDeviceGet(int *device, int ordinal) {
  *device = ordinal;
  return success;
}

int cuDeviceGetName(char *name, int length, int device) {
  std::snprintf(name, length, "Mock %d", device);
  return success;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
  int capability = capabilities[device];
  *value = std::map<int, int>{{16, 3},
                              {75, capability / 10},
                              {76, capability % 10},
                              {97, (capability == 90 ? 227 : 163) << 10}}
               .at(attribute);
  return success;
}

int cuDevicePrimaryCtxRetain(Context **context, int device) {
  static Context primary[] = {{0, attn::sim::createDevice("sm_90a")},
                              {1, attn::sim::createDevice("sm_80")}};
  *context = &primary[device];
  return success;
}

int cuCtxPushCurrent_v2(Context *context) {
  contexts.push_back(context);
  return success;
}

int cuCtxPopCurrent_v2(Context **context) {
  *context = contexts.back();
  contexts.pop_back();
  return success;
}

int cuThreadExchangeStreamCaptureMode(int *mode) {
  std::swap(*mode, captureMode);
  return success;
}

int cuStreamGetCaptureInfo_v2(void *, int *status, uint64_t *id, void **graph,
                              const void ***, size_t *) {
  return inContext([&](Context &) {
    *status = MockDriver::get().isCapturing ? 1 : 0;
    if (id)
      *id = MockDriver::get().capture;
    if (graph)
      *graph = &graphs;
    return success;
  });
}

int cuUserObjectCreate(UserObject **object, void *data, void (*destroy)(void *),
                       unsigned references, unsigned flags) {
  *object = new UserObject(data, destroy);
  return references == 1 && flags == 1 ? success : invalidValue;
}

int cuGraphRetainUserObject(std::vector<UserObject> *graph, UserObject *object,
                            unsigned references, unsigned flags) {
  graph->push_back(*std::unique_ptr<UserObject>(object));
  return references == 1 && flags == 1 ? success : invalidValue;
}

int cuModuleLoadDataEx(Module **module, const char *ptx, unsigned count,
                       int *options, void **values) {
  return inContext([&](Context &context) {
    if (spoilsCapture())
      return captureUnsupported;
    if (std::strstr(ptx, ".version 99"))
      return unsupportedPTX;
    try {
      context.device->load(ptx, {});
    } catch (const attn::Error &error) {
      std::map<int, void *> given;
      for (unsigned i = 0; i < count; ++i)
        given[options[i]] = values[i];
      std::snprintf(static_cast<char *>(given[5]),
                    reinterpret_cast<size_t>(given[6]), "%s", error.what());
      return invalidPTX;
    }
    ++MockDriver::get().loads;
    *module = new Module{ptx};
    return success;
  });
}

int cuModuleUnload(Module *module) {
  return inContext([&](Context &) {
    delete module;
    return success;
  });
}

int cuModuleGetFunction(Function **function, Module *module, const char *name) {
  return inContext([&](Context &context) {
    std::string names[] = {name};
    module->functions.push_back(
        {&context, context.device->load(module->ptx, names)});
    *function = &module->functions.back();
    return success;
  });
}

int cuFuncSetAttribute(Function *function, int attribute, int value) {
  function->sharedLimit = value;
  return attribute == 8 ? success : invalidValue;
}

int cuLaunchKernelEx(const attn::cuda::LaunchConfig *config, Function *function,
                     void **parameters, void **) {
  unsigned blocks = config->grid[0], threads = config->block[0],
           sharedBytes = config->sharedBytes;
  void *stream = config->stream;
  auto launch = [&](Context &context) {
    if (function->context != &context || blocks == 0 ||
        config->grid[1] * config->grid[2] * config->block[1] *
                config->block[2] !=
            1 ||
        sharedBytes > function->sharedLimit)
      return invalidValue;
    MockDriver::get().stream = stream;
    MockDriver::get().ordinal = context.ordinal;
    std::vector<Device::Region> regions;
    for (auto [begin, bytes] : context.memory)
      regions.push_back({"an allocation", begin, bytes, true});
    for (auto [begin, bytes] : context.mapped)
      regions.push_back({"the host's memory", begin, bytes, true});
    context.device->permit(regions);
    function->module->launch({0, blocks, threads, sharedBytes, parameters},
                             stream);
    return success;
  };
  return inContext(launch, illegalAddress);
}

int cuTensorMapEncodeTiled(void *map, int type, uint32_t rank, void *data,
                           const uint64_t *sizes, const uint64_t *strides,
                           const uint32_t *extents, const uint32_t *steps,
                           int interleave, int swizzle, int, int fill) {
  return inContext([&](Context &context) {
    constexpr int64_t widths[] = {1, 2, 4, 4, 8}, swizzles[] = {0, 32, 64, 128};
    attn_tensor_box box{data, widths[type], swizzles[swizzle], rank, {}, {},
                        {}};
    for (uint32_t axis = 0; axis < rank; ++axis) {
      if (steps[axis] != 1 || interleave != 0 || fill != 0)
        return invalidValue;
      box.sizes[axis] = static_cast<int64_t>(sizes[axis]);
      box.box[axis] = extents[axis];
      if (axis > 0)
        box.strides[axis] = static_cast<int64_t>(strides[axis - 1]);
    }
    context.device->encode(box, map);
    return success;
  });
}

int cuMemAlloc_v2(void **memory, size_t size) {
  return inContext([&](Context &context) {
    if (spoilsCapture())
      return captureUnsupported;
    if (size == 0 || size > memoryBytes)
      return size == 0 ? invalidValue : outOfMemory;
    ++MockDriver::get().allocations;
    auto bytes = static_cast<int64_t>(size);
    *memory = context.device->allocate(bytes);
    context.memory[*memory] = bytes;
    MockDriver &driver = MockDriver::get();
    driver.peakBytes =
        std::max<int64_t>(driver.peakBytes, driver.bytes += bytes);
    return success;
  });
}

int cuMemFree_v2(void *memory) {
  return inContext([&](Context &context) {
    auto allocation = context.memory.extract(memory);
    if (!allocation)
      return invalidValue;
    MockDriver::get().bytes -= allocation.mapped();
    ++MockDriver::get().releases;
    context.device->release(memory);
    return success;
  });
}

int cuMemHostAlloc(void **memory, size_t size, unsigned flags) {
  return inContext([&](Context &context) {
    if (spoilsCapture())
      return captureUnsupported;
    auto bytes = static_cast<int64_t>(size);
    *memory = context.device->allocateMapped(bytes);
    context.mapped[*memory] = flags & 2 ? bytes : 0;
    return success;
  });
}

int cuMemFreeHost(void *memory) {
  return inContext([&](Context &context) {
    if (!context.mapped.erase(memory))
      return invalidValue;
    context.device->releaseMapped(memory);
    return success;
  });
}

int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t bytes, void *) {
  return copy(to, from, bytes, to);
}

int cuMemcpyDtoHAsync_v2(void *to, const void *from, size_t bytes, void *) {
  return copy(to, from, bytes, from);
}

int cuMemsetD8Async(void *to, unsigned char value, size_t bytes, void *) {
  ++MockDriver::get().fills;
  return copy(to, std::vector(bytes, value).data(), bytes, to);
}

int cuStreamSynchronize(void *) { return wait(); }

int cuCtxSynchronize() { return wait(); }

int cuEventCreate(Event **event, unsigned) {
  return inContext([&](Context &) {
    *event = new Event;
    return success;
  });
}

int cuEventDestroy_v2(Event *event) {
  delete event;
  return success;
}

int cuEventRecord(Event *event, void *) {
  *event = Event::clock::now();
  return success;
}

int cuEventSynchronize(Event *) { return wait(); }

int cuEventElapsedTime(float *milliseconds, Event *start, Event *end) {
  *milliseconds =
      std::chrono::duration<float, std::milli>(*end - *start).count();
  return success;
}

} // extern "C"
// NOLINTEND(readability-identifier-naming)
