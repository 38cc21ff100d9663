#include "Runtime/Fail.h"
#include "Runtime/GPU/Architecture.h"
#include "Runtime/GPU/GPULimits.h"
#include "Simulator/Block.h"
#include "Simulator/Simulator.h"
#include "Simulator/TensorMap.h"

#include <charconv>
#include <chrono>
#include <cstdlib>
#include <cstring>

namespace attn::sim {
namespace {

constexpr int64_t maxThreads = 1024;
constexpr std::align_val_t allocationAlignment{256};

/// What the calling thread's launches may touch.
thread_local std::vector<Device::Region> permitted;

int64_t readSetting(const char *name, int64_t least, int64_t otherwise) {
  const char *text = std::getenv(name);
  if (!text)
    return otherwise;
  int64_t value = 0;
  auto parsed = std::from_chars(text, text + std::strlen(text), value);
  if (parsed.ec != std::errc() || *parsed.ptr || value < least)
    fail("{} must be a whole number, {} or more, but is '{}'", name, least,
         text);
  return value;
}

Architecture getArchitecture(std::string_view name) {
  std::optional<Architecture> found = findArchitecture(name);
  if (!found)
    fail("the simulator has architectures from sm_80 on, but not '{}'", name);
  return *found;
}

class SimulatedModule : public Device::Module {
public:
  SimulatedModule(const Device::Properties &properties, uint64_t seed,
                  const std::string &ptx, std::span<const std::string> names)
      : properties(properties), seed(seed), program(parse(ptx)) {
    int needed = getArchitecture(program.target).capability;
    if (needed > properties.capability ||
        (program.target.ends_with('a') && needed != properties.capability))
      fail("PTX for {} cannot run on a {}", program.target, properties.name);
    for (const std::string &name : names) {
      auto found = std::ranges::find(program.kernels, name, &PTXKernel::name);
      if (found == program.kernels.end())
        fail("the PTX has no kernel named {}", name);
      kernels.push_back(&*found);
    }
  }

  void launch(const Device::KernelCall &launch, Device::Stream) override {
    const PTXKernel &kernel = *kernels.at(launch.kernel);
    checkLimits(kernel, launch);
    Grid grid{kernel,
              launch,
              std::vector<char>(kernel.parameterBytes),
              program.constants,
              GlobalMemory(permitted),
              std::mt19937_64(seed + launch.kernel)};
    void **value = launch.parameters;
    for (auto [offset, bytes] : kernel.parameters)
      std::memcpy(&grid.parameters[offset], *value++, bytes);
    grid.run(properties.multiprocessors);
  }

private:
  void checkLimits(const PTXKernel &kernel,
                   const Device::KernelCall &launch) const {
    auto limit = [&](int64_t value, int64_t most, std::string_view what) {
      if (value < 0 || value > most)
        fail("kernel {} asks for {} {}, but the limit is {}", kernel.name,
             value, what, most);
    };
    limit(launch.blocks, INT32_MAX, "blocks");
    limit(launch.threads, maxThreads, "threads");
    limit(kernel.parameterBytes, getParameterLimit(program.version),
          "bytes of parameters");
    limit(kernel.dynamicShared - SharedMemory::start + launch.sharedBytes,
          properties.sharedBytes, "bytes of shared memory");
    for (const auto &[directive, threads] : kernel.directives)
      if ((directive == ".maxntid" && launch.threads > threads) ||
          (directive == ".reqntid" && launch.threads != threads))
        fail("kernel {} is launched with {} threads, but has {} {}",
             kernel.name, launch.threads, directive, threads);
  }

  const Device::Properties &properties;
  uint64_t seed;
  PTXProgram program;
  std::vector<const PTXKernel *> kernels;
};

/// Its memory is the host's, and it finishes all work at once.
class SimulatedDevice : public Device {
public:
  explicit SimulatedDevice(std::string_view architecture)
      : seed(readSetting("ATTN_SIM_SEED", 0, 0)) {
    Architecture found = getArchitecture(architecture);
    properties = {fmt::format("simulated {}", architecture), found.capability,
                  readSetting("ATTN_SIM_MULTIPROCESSORS", 1, 3),
                  found.getSharedBytesPerBlock()};
  }

  const Properties &getProperties() const override { return properties; }

  std::unique_ptr<Module> load(const std::string &ptx,
                               std::span<const std::string> kernels) override {
    return std::make_unique<SimulatedModule>(properties, seed, ptx, kernels);
  }

  void encode(const attn_tensor_box &box, void *map) override {
    if (reinterpret_cast<uint64_t>(map) % TensorMap::alignment)
      fail("a tensor map must be aligned to {} bytes", TensorMap::alignment);
    new (map) TensorMap(TensorMap::encode(box));
  }

  void *allocate(int64_t bytes) override {
    void *memory = operator new(bytes, allocationAlignment, std::nothrow);
    if (!memory)
      fail("the simulator cannot allocate {} bytes", bytes);
    return std::memset(memory, 0xFF, bytes);
  }
  void release(void *memory) noexcept override {
    operator delete(memory, allocationAlignment);
  }

  void *allocateMapped(int64_t bytes) override { return allocate(bytes); }
  void releaseMapped(void *memory) noexcept override { release(memory); }

  void copyIn(void *device, const void *host, int64_t bytes, Stream) override {
    std::memcpy(device, host, bytes);
  }
  void copyOut(void *host, const void *device, int64_t bytes, Stream) override {
    std::memcpy(host, device, bytes);
  }
  void zero(void *device, int64_t bytes, Stream) override {
    std::memset(device, 0, bytes);
  }
  void synchronize(std::optional<Stream>) override {}

  double time(const std::function<void()> &queue, Stream) override {
    using Clock = std::chrono::steady_clock;
    Clock::time_point start = Clock::now();
    queue();
    return std::chrono::duration<double>(Clock::now() - start).count();
  }

  bool checksAccesses() const override { return true; }
  void permit(std::span<const Region> regions) override {
    permitted.assign(regions.begin(), regions.end());
  }

private:
  uint64_t seed;
  Properties properties;
};

} // namespace

std::unique_ptr<Device> createDevice(std::string_view architecture) {
  return std::make_unique<SimulatedDevice>(architecture);
}

} // namespace attn::sim
