#include "API/Program.h"

#include "Runtime/CUDADevice.h"
#include "Runtime/Fail.h"
#include "Simulator/Simulator.h"

#include <algorithm>
#include <atomic>
#include <chrono>

namespace attn {
namespace {

/// OpenMP aborts when it cannot start a thread.
constexpr int maxThreads = 1024;

std::atomic<uint64_t> programCount = 0;

std::shared_ptr<Device> openDevice(const Options &options, int ordinal) {
  if (options.target == Target::CUDA)
    return cuda::openDevice(ordinal);
  return sim::createDevice(options.gpu.empty() ? "sm_90a" : options.gpu);
}

} // namespace

/// Throws the diagnostics of a step that fails, and keeps those of one that
/// succeeds as a warning.
template <typename Step>
auto Kernel::Program::runStep(Step step) {
  Diagnostics diagnostics;
  auto result = step(diagnostics);
  std::string &text = diagnostics.text;
  text.erase(text.find_last_not_of('\n') + 1);
  if (!result)
    throw Error(text);
  std::scoped_lock lock(mutex);
  if (!text.empty() && std::ranges::find(warnings, text) == warnings.end())
    warnings.push_back(std::move(text));
  return result;
}

Kernel::Program::Program(std::string_view text, std::string_view name,
                         Options options)
    : id(++programCount), options(std::move(options)) {
  if (int threads = getOptions().threads; threads < 0 || threads > maxThreads)
    fail("the number of threads must be from 0 to {}, not {}", maxThreads,
         threads);
  if (!isForGPU() && !getOptions().gpu.empty())
    fail("the GPU architecture {} needs the target cuda or cuda-sim",
         getOptions().gpu);
  spec = runStep([&](Diagnostics &diagnostics) {
    return Spec::parse(text, name, diagnostics);
  });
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

void Kernel::Program::wait(Device::Stream stream) {
  std::unique_lock lock(mutex);
  for (auto &[ordinal, executor] : executors) {
    // Others may add to the map meanwhile, which leaves our place in it valid.
    lock.unlock();
    executor.wait(stream);
    lock.lock();
  }
}

const Executable &
Kernel::Program::getExecutable(const Specialization &specialization) {
  std::unique_lock programLock(mutex);
  Variant &variant = variants[specialization];
  programLock.unlock();

  std::scoped_lock variantLock(variant.mutex);
  if (!variant.executable) {
    auto start = std::chrono::steady_clock::now();
    variant.executable = runStep([&](Diagnostics &diagnostics) {
      return spec->compile(specialization, options.cpu, diagnostics);
    });
    std::chrono::duration<double> elapsed =
        std::chrono::steady_clock::now() - start;
    programLock.lock();
    ++statistics.compilations;
    statistics.seconds += elapsed.count();
  }
  return *variant.executable;
}

void Kernel::Program::interpret(const Specialization &specialization,
                                const attn_call &call) {
  runStep([&](Diagnostics &diagnostics) {
    return spec->interpret(specialization, call, diagnostics);
  });
}

std::string Kernel::Program::explain(const Specialization &specialization,
                                     const attn_call &call) {
  return *runStep([&](Diagnostics &diagnostics) {
    return spec->explain(specialization, options.cpu, call, diagnostics);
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
