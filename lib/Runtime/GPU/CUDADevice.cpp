#include "Runtime/GPU/Device.h"

#include "Runtime/Fail.h"
#include "Runtime/GPU/CUDADriver.h"

#include <atomic>
#include <bit>
#include <deque>

namespace attn::cuda {
namespace {

/// While it lives, `context` is this thread's. If that fails, as it does when
/// the process is exiting, the calls that need the context report it.
class ContextScope {
public:
  explicit ContextScope(Handle context)
      : isPushed(driver.pushContext.attempt(context) == Success) {}
  ~ContextScope() {
    Handle popped = nullptr;
    if (isPushed)
      driver.popContext.attempt(&popped);
  }
  ContextScope(const ContextScope &) = delete;
  ContextScope &operator=(const ContextScope &) = delete;

protected:
  const Driver &driver = Driver::get();

private:
  bool isPushed;
};

/// Also lets this thread allocate and load while a graph is being captured,
/// which would otherwise spoil the capture.
class SetupScope : ContextScope {
public:
  explicit SetupScope(Handle context) : ContextScope(context) {
    driver.exchangeCaptureMode.attempt(&mode);
  }
  ~SetupScope() { driver.exchangeCaptureMode.attempt(&mode); }

private:
  int mode = CaptureModeRelaxed;
};

class CUDAModule : public Device::Module {
public:
  CUDAModule(Handle context, Handle module, bool startsEarly)
      : context(context), module(module), startsEarly(startsEarly) {}
  ~CUDAModule() override {
    SetupScope scope(context);
    driver.unloadModule.attempt(module);
  }

  void addKernel(const std::string &name) {
    driver.getFunction(&kernels.emplace_back().function, module, name.c_str());
  }

  void launch(const Device::KernelCall &launch,
              Device::Stream stream) override {
    ContextScope scope(context);
    LoadedKernel &kernel = kernels.at(launch.kernel);
    if (launch.sharedBytes > kernel.allowedSharedBytes) {
      driver.setFunctionAttribute(kernel.function,
                                  FunctionMaxDynamicSharedBytes,
                                  static_cast<int>(launch.sharedBytes));
      kernel.allowedSharedBytes = launch.sharedBytes;
    }
    LaunchAttribute early{LaunchOverlapsEarlierKernel, {1}};
    LaunchConfig config{{static_cast<unsigned>(launch.blocks), 1, 1},
                        {static_cast<unsigned>(launch.threads), 1, 1},
                        static_cast<unsigned>(launch.sharedBytes),
                        stream,
                        &early,
                        startsEarly ? 1U : 0U};
    driver.launch(&config, kernel.function, launch.parameters, nullptr);
  }

private:
  struct LoadedKernel {
    Handle function = nullptr;
    std::atomic<int64_t> allowedSharedBytes = 0;
  };

  const Driver &driver = Driver::get();
  Handle context, module;
  /// Whether its kernels wait for earlier ones themselves.
  bool startsEarly;
  std::deque<LoadedKernel> kernels;
};

class CUDADevice : public Device {
public:
  explicit CUDADevice(int ordinal);

  const Properties &getProperties() const override { return properties; }
  std::unique_ptr<Module> load(const std::string &ptx,
                               std::span<const std::string> kernels) override;
  void encode(const attn_tensor_box &box, void *map) override;
  void *allocate(int64_t bytes) override;
  double time(const std::function<void()> &queue, Stream stream) override;

  void release(void *memory) noexcept override {
    SetupScope scope(context);
    driver.release.attempt(memory);
  }
  void *allocateMapped(int64_t bytes) override {
    SetupScope scope(context);
    void *memory = nullptr;
    driver.allocateOnHost(&memory, bytes,
                          HostMemoryPortable | HostMemoryMapped);
    return memory;
  }
  void releaseMapped(void *memory) noexcept override {
    SetupScope scope(context);
    driver.releaseOnHost.attempt(memory);
  }
  void copyIn(void *device, const void *host, int64_t bytes,
              Stream stream) override {
    ContextScope scope(context);
    driver.copyIn(device, host, bytes, stream);
    driver.synchronizeStream(stream);
  }
  void copyOut(void *host, const void *device, int64_t bytes,
               Stream stream) override {
    ContextScope scope(context);
    driver.copyOut(host, device, bytes, stream);
    driver.synchronizeStream(stream);
  }
  void zero(void *device, int64_t bytes, Stream stream) override {
    ContextScope scope(context);
    driver.fill(device, 0, bytes, stream);
  }
  void synchronize(std::optional<Stream> stream) override {
    ContextScope scope(context);
    stream ? driver.synchronizeStream(*stream) : driver.synchronizeContext();
  }
  std::optional<uint64_t> findCapture(Stream stream) override {
    ContextScope scope(context);
    int status = 0;
    uint64_t id = 0;
    driver.getCapture(stream, &status, &id, nullptr, nullptr, nullptr);
    return status == CaptureStatusActive ? std::optional(id) : std::nullopt;
  }
  void tieToGraph(Stream stream, std::shared_ptr<void> token) override;

private:
  const Driver &driver = Driver::get();
  Properties properties;
  /// Never released, since making it again takes a good part of a second.
  Handle context = nullptr;
};

CUDADevice::CUDADevice(int ordinal) {
  int count = 0, device = 0;
  driver.countDevices(&count);
  if (ordinal >= count)
    fail("there is no GPU {}; the driver finds {}", ordinal, count);
  driver.getDevice(&device, ordinal);
  auto get = [&](int attribute) {
    int value = 0;
    driver.getAttribute(&value, attribute, device);
    return value;
  };
  char name[256] = {};
  driver.getName(name, sizeof(name) - 1, device);
  properties = {name,
                10 * get(DeviceCapabilityMajor) + get(DeviceCapabilityMinor),
                get(DeviceMultiprocessors), get(DeviceSharedBytesOptIn)};
  if (properties.capability < 80)
    fail("GPU {} ({}) is too old: it is sm_{}, and attn needs sm_80 or later",
         ordinal, properties.name, properties.capability);
  driver.retainContext(&context, device);
}

std::unique_ptr<Device::Module>
CUDADevice::load(const std::string &ptx, std::span<const std::string> kernels) {
  SetupScope scope(context);
  char log[4096] = {};
  int options[] = {JITErrorLog, JITErrorLogBytes};
  void *values[] = {log, std::bit_cast<void *>(sizeof(log) - 1)};
  Handle loaded = nullptr;
  int status = driver.loadModule.attempt(&loaded, ptx.c_str(),
                                         std::size(options), options, values);
  if (status == ErrorUnsupportedPTXVersion)
    fail("NVIDIA's driver is too old for this kernel; sm_90a needs the driver "
         "of CUDA 12.0 or later, and a kernel with very many tensors that of "
         "12.1");
  if (status != Success && log[0] != '\0')
    fail("NVIDIA's driver cannot assemble the kernel: {}", log);
  check(status, "cuModuleLoadDataEx");
  auto module = std::make_unique<CUDAModule>(
      context, loaded, ptx.find("griddepcontrol.wait") != std::string::npos);
  for (const std::string &name : kernels)
    module->addKernel(name);
  return module;
}

void CUDADevice::encode(const attn_tensor_box &box, void *map) {
  uint64_t sizes[ATTN_MAX_BOX_RANK] = {}, strides[ATTN_MAX_BOX_RANK] = {};
  uint32_t extents[ATTN_MAX_BOX_RANK] = {}, steps[ATTN_MAX_BOX_RANK] = {};
  for (int64_t axis = 0; axis < box.rank; ++axis) {
    sizes[axis] = box.sizes[axis];
    strides[axis] = box.strides[axis];
    extents[axis] = box.box[axis];
    steps[axis] = 1;
  }
  // Copies only move bits. Both tables go by powers of two.
  constexpr int types[] = {TensorMapU8, TensorMapU16, TensorMapU32,
                           TensorMapU64};
  constexpr int swizzles[] = {TensorMapSwizzleNone, TensorMapSwizzle32,
                              TensorMapSwizzle64, TensorMapSwizzle128};
  ContextScope scope(context);
  driver.encodeTensorMap(
      map, types[std::bit_width<uint64_t>(box.element_bytes / 2)], box.rank,
      box.data, sizes, strides + 1, extents, steps, TensorMapInterleaveNone,
      swizzles[std::bit_width<uint64_t>(box.swizzle_bytes / 32)],
      TensorMapPromoteTo128, TensorMapFillZero);
}

void *CUDADevice::allocate(int64_t bytes) {
  SetupScope scope(context);
  void *memory = nullptr;
  int status = driver.allocate.attempt(&memory, bytes);
  if (status == ErrorOutOfMemory)
    fail("out of memory: cannot allocate {} bytes on the GPU", bytes);
  check(status, "cuMemAlloc_v2");
  return memory;
}

void CUDADevice::tieToGraph(Stream stream, std::shared_ptr<void> token) {
  using Token = std::shared_ptr<void>;
  SetupScope scope(context);
  int status = 0;
  Handle graph = nullptr, object = nullptr;
  driver.getCapture(stream, &status, nullptr, &graph, nullptr, nullptr);
  driver.createUserObject(
      &object, new Token(std::move(token)),
      [](void *held) { delete static_cast<Token *>(held); },
      /*references=*/1, UserObjectNoDestructorSync);
  driver.giveToGraph(graph, object, /*references=*/1, UserObjectMove);
}

double CUDADevice::time(const std::function<void()> &queue, Stream stream) {
  ContextScope scope(context);
  auto createEvent = [&] {
    Handle event = nullptr;
    driver.createEvent(&event, 0);
    return std::shared_ptr<void>(
        event, [&](Handle done) { driver.destroyEvent.attempt(done); });
  };
  std::shared_ptr<void> start = createEvent(), end = createEvent();
  driver.recordEvent(start.get(), stream);
  queue();
  driver.recordEvent(end.get(), stream);
  driver.synchronizeEvent(end.get());
  float milliseconds = 0;
  driver.getMilliseconds(&milliseconds, start.get(), end.get());
  return milliseconds / 1e3;
}

} // namespace
} // namespace attn::cuda

std::shared_ptr<attn::Device> attn::openCUDADevice(int ordinal) {
  return std::make_shared<cuda::CUDADevice>(ordinal);
}
