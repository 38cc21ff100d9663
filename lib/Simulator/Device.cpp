#include "Runtime/Fail.h"
#include "Runtime/GPU/Architecture.h"
#include "Runtime/GPU/GPULimits.h"
#include "Simulator/Block.h"
#include "Simulator/Simulator.h"
#include "Simulator/TensorMap.h"

#include <bit>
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

/// Throws an Error for a box that the driver would refuse.
TensorMap encodeBox(const attn_tensor_box &box) {
  auto require = [](bool holds, std::string_view rule, int64_t value) {
    if (!holds)
      fail("cannot encode a tensor map: {}, not {}", rule, value);
  };
  auto isPowerOfTwoIn = [](int64_t value, int64_t least, int64_t most) {
    return std::has_single_bit(uint64_t(value)) && value >= least &&
           value <= most;
  };
  TensorMap map;
  map.address = reinterpret_cast<uint64_t>(box.data);
  require(box.rank >= 1 && box.rank <= ATTN_MAX_BOX_RANK,
          "the rank must be 1 to 5", box.rank);
  require(isPowerOfTwoIn(box.element_bytes, 1, 8),
          "an element must have 1, 2, 4 or 8 bytes", box.element_bytes);
  require(!box.swizzle_bytes || isPowerOfTwoIn(box.swizzle_bytes, 32, 128),
          "a swizzle must have 32, 64 or 128 bytes", box.swizzle_bytes);
  require(map.address % 16 == 0, "the address must be a multiple of 16",
          map.address);
  map.rank = box.rank;
  map.elementBytes = box.element_bytes;
  map.swizzleBytes = box.swizzle_bytes;

  for (int axis = 0; axis < box.rank; ++axis) {
    int64_t size = map.sizes[axis] = box.sizes[axis];
    int64_t stride = map.strides[axis] =
        axis ? box.strides[axis] : box.element_bytes;
    require(size >= 1 && size <= int64_t(1) << 32, "a size must be 1 to 2^32",
            size);
    require(!axis || (stride % 16 == 0 && uint64_t(stride) >> 40 == 0),
            "a stride must be a multiple of 16 from 0 to 2^40", stride);
    require(box.box[axis] >= 1 && box.box[axis] <= 256,
            "a side of the box must be 1 to 256", box.box[axis]);
    map.box[axis] = box.box[axis];
  }
  int64_t rowBytes = box.box[0] * box.element_bytes;
  require(rowBytes % 16 == 0, "a row of the box must be a multiple of 16 bytes",
          rowBytes);
  require(!box.swizzle_bytes || rowBytes <= box.swizzle_bytes,
          "a row of the box must fit in the swizzle's bytes", rowBytes);
  return map;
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
    Grid grid{kernel, launch, std::vector<char>(kernel.parameterBytes),
              GlobalMemory(permitted), std::mt19937_64(seed + launch.kernel)};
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
    limit(launch.sharedBytes, properties.sharedBytes, "bytes of shared memory");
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
    new (map) TensorMap(encodeBox(box));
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
