#include "Runtime/Program.h"

#include "Runtime/CPU/Executor.h"
#include "Runtime/Callback.h"
#include "Runtime/Fail.h"
#include "Runtime/GPU/CUDADevice.h"

#include <algorithm>
#include <atomic>
#include <chrono>

namespace attn {
namespace {

uint64_t makeId() {
  static std::atomic<uint64_t> count = 0;
  // A process may hold two copies of the runtime, each with its own count.
  return (reinterpret_cast<uintptr_t>(&count) << 24) + count++;
}

std::shared_ptr<Device> openDevice(const Options &options, int ordinal) {
  if (options.target == Target::CUDA)
    return cuda::openDevice(ordinal);
  if (!openSimulator)
    fail("the target cuda-sim needs the library attn::attn");
  return openSimulator(options.gpu);
}

} // namespace

/// Throws the diagnostics of a step that fails, and keeps those of one that
/// succeeds as a warning.
template <typename Step>
auto Kernel::Program::runStep(Step step) {
  ForkGuard noFork;
  Diagnostics diagnostics;
  auto result = reportingLackOfMemory([&] { return step(diagnostics); });
  std::string &text = diagnostics.text;
  text.erase(text.find_last_not_of('\n') + 1);
  if (!result)
    throw Error(text);
  std::scoped_lock lock(mutex);
  if (!text.empty() && std::ranges::find(warnings, text) == warnings.end())
    warnings.push_back(std::move(text));
  return result;
}

Kernel::Program::Program(std::unique_ptr<Source> made, Options options,
                         Diagnostics diagnostics)
    : id(makeId()), options(std::move(options)) {
  checkThreadCount(getOptions().threads, /*least=*/0);
  if (!isForGPU() && !getOptions().gpu.empty())
    fail("the GPU architecture {} needs the target cuda or cuda-sim",
         getOptions().gpu);
  source = runStep([&](Diagnostics &reported) {
    reported = std::move(diagnostics);
    return std::move(made);
  });
}

Kernel::Program::~Program() {
  // Unloading code takes locks in LLVM and in the unwinder.
  ForkGuard noFork;
  executors.clear();
  variants.clear();
  source.reset();
}

DeviceExecutor &Kernel::Program::getExecutor(int ordinal) {
  std::scoped_lock lock(mutex);
  auto found = executors.find(ordinal);
  if (found == executors.end())
    found =
        executors
            .try_emplace(ordinal, GPU{openDevice(options, ordinal), ordinal})
            .first;
  return found->second;
}

void Kernel::Program::wait(std::optional<Device::Stream> stream) {
  std::unique_lock lock(mutex);
  for (auto &[ordinal, executor] : executors) {
    // Others may add to the map meanwhile, which leaves our place in it valid.
    lock.unlock();
    executor.wait(stream);
    lock.lock();
  }
}

const Executable &
Kernel::Program::getExecutable(const Specialization &specialization,
                               const std::function<void()> &poll) {
  std::unique_lock programLock(mutex);
  Variant &variant = variants[specialization];
  programLock.unlock();

  std::unique_lock variantLock(variant.mutex);
  if (variant.executable)
    return *variant.executable;
  auto start = std::chrono::steady_clock::now();
  variant.executable = runStep([&](Diagnostics &diagnostics) {
    return source->compile(specialization, options, diagnostics);
  });
  std::chrono::duration<double> elapsed =
      std::chrono::steady_clock::now() - start;
  programLock.lock();
  ++(variant.executable->wasStored ? statistics.loads
                                   : statistics.compilations);
  statistics.seconds += elapsed.count();
  programLock.unlock();
  variantLock.unlock();

  if (poll) {
    CallbackScope scope;
    poll();
  }
  return *variant.executable;
}

void Kernel::Program::interpret(const Specialization &specialization,
                                const attn_call &call) {
  runStep([&](Diagnostics &diagnostics) {
    return source->interpret(specialization, call, diagnostics);
  });
}

std::string Kernel::Program::explain(const Specialization &specialization,
                                     const attn_call &call) {
  return *runStep([&](Diagnostics &diagnostics) {
    return source->explain(specialization, options, call, diagnostics);
  });
}

std::vector<std::string> Kernel::Program::getWarnings() const {
  std::scoped_lock lock(mutex);
  return warnings;
}

CompileStatistics Kernel::Program::getStatistics() const {
  std::scoped_lock lock(mutex);
  return statistics;
}

} // namespace attn
