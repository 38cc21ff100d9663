#include "XLA.h"

#include "Interpreter.h"
#include "Runtime/Fail.h"

#include <cstring>
#include <latch>
#include <xla/ffi/api/ffi.h>

namespace ffi = xla::ffi;

namespace attn::python {
namespace {

struct Registry {
  Mutex mutex;
  std::map<std::string, std::shared_ptr<Callable>, std::less<>> callables;
};

/// Never destroyed, since XLA's threads may outlast main.
Registry &getRegistry() {
  static auto *registry = new Registry;
  return *registry;
}

Callable &find(std::string_view name) {
  Registry &registry = getRegistry();
  std::scoped_lock lock(registry.mutex);
  auto found = registry.callables.find(name);
  if (found == registry.callables.end())
    fail("this function calls a kernel that was traced in another process");
  return *found->second;
}

Tensor view(const ffi::AnyBuffer &buffer, std::optional<int> gpu) {
  using enum ffi::DataType;
  constexpr ffi::DataType types[] = {F32, BF16, F16, F64, PRED,
                                     S8,  U8,   S32, S64};
  // Tracing has refused any other type.
  auto type = static_cast<DType>(
      std::ranges::find(types, buffer.element_type()) - types);
  ffi::AnyBuffer::Dimensions shape = buffer.dimensions();
  Tensor tensor(buffer.untyped_data(), type,
                Tensor::Dims(shape.begin(), shape.size()));
  return gpu ? tensor.onGPU(*gpu) : tensor;
}

/// ThreadPool::run on XLA's threads. They may all be busy in such calls, so the
/// caller makes whichever calls nobody has started.
void runOnXLA(void *pool, void (*work)(void *), void *argument, int32_t count) {
  struct Progress {
    explicit Progress(int32_t count) : unfinished(count) {}
    std::atomic<int32_t> started = 0;
    std::latch unfinished;
  };
  auto progress = std::make_shared<Progress>(count);
  auto help = [=] {
    while (progress->started++ < count) {
      work(argument);
      progress->unfinished.count_down();
    }
  };
  for (int32_t i = 1; i < count; ++i)
    static_cast<ffi::ThreadPool *>(pool)->Schedule(decltype(help)(help));
  help();
  progress->unfinished.wait();
}

ffi::Error run(std::string_view name, ffi::RemainingArgs operands,
               ffi::RemainingRets outputs, std::optional<int> gpu,
               Resources resources) try {
  Callable &callable = find(name);
  std::vector<Argument> inputs, results;
  inputs.reserve(operands.size());
  results.reserve(outputs.size());
  for (size_t i = 0; i < operands.size(); ++i)
    inputs.emplace_back(view(*operands.get<ffi::AnyBuffer>(i), gpu));
  for (size_t i = 0; i < outputs.size(); ++i)
    results.emplace_back(view(**outputs.get<ffi::AnyBuffer>(i), gpu));
  if (callable.getThreads() != 0)
    resources.pool = nullptr;
  callable.choose(gpu.has_value()).run(inputs, results, resources);
  return ffi::Error::Success();
} catch (const Interrupted &) {
  // An error would reach the caller in place of the handler's. Nobody should
  // see the results, but they are NaN in case Python drops that exception.
  for (size_t i = 0; i < outputs.size(); ++i) {
    ffi::AnyBuffer result = **outputs.get<ffi::AnyBuffer>(i);
    std::memset(result.untyped_data(), 0xFF, result.size_bytes());
  }
  return ffi::Error::Success();
} catch (const std::exception &error) {
  return ffi::Error::InvalidArgument(error.what());
}

ffi::Error runOnCPU(ffi::ThreadPool threads, std::string_view name,
                    ffi::RemainingArgs inputs, ffi::RemainingRets results) {
  ThreadPool pool{
      static_cast<int32_t>(std::max<int64_t>(threads.num_threads(), 1)),
      runOnXLA, &threads};
  return run(name, inputs, results, std::nullopt,
             {.pool = &pool, .poll = pollUnderXLA});
}

ffi::Error runOnGPU(void *stream, int32_t gpu, ffi::ScratchAllocator scratch,
                    std::string_view name, ffi::RemainingArgs inputs,
                    ffi::RemainingRets results) {
  auto allocate = [&](int64_t bytes) -> void * {
    // XLA refuses to promise so large an alignment.
    size_t space = bytes + ATTN_GPU_WORKSPACE_ALIGNMENT;
    void *memory = scratch.Allocate(space).value_or(nullptr);
    return memory
               ? std::align(ATTN_GPU_WORKSPACE_ALIGNMENT, bytes, memory, space)
               : nullptr;
  };
  return run(name, inputs, results, gpu,
             {.stream = stream, .allocate = allocate});
}

} // namespace

void publishToXLA(const std::string &name, std::shared_ptr<Callable> callable) {
  Registry &registry = getRegistry();
  std::scoped_lock lock(registry.mutex);
  registry.callables.emplace(name, std::move(callable));
}

void *getXLAHandler(bool forGPU) {
  XLA_FFI_DEFINE_HANDLER(cpu, runOnCPU,
                         ffi::Ffi::Bind()
                             .Ctx<ffi::ThreadPool>()
                             .Attr<std::string_view>("kernel")
                             .RemainingArgs()
                             .RemainingRets());
  XLA_FFI_DEFINE_HANDLER(gpu, runOnGPU,
                         ffi::Ffi::Bind()
                             .Ctx<ffi::PlatformStream<void *>>()
                             .Ctx<ffi::DeviceOrdinal>()
                             .Ctx<ffi::ScratchAllocator>()
                             .Attr<std::string_view>("kernel")
                             .RemainingArgs()
                             .RemainingRets());
  return reinterpret_cast<void *>(forGPU ? gpu : cpu);
}

} // namespace attn::python
