#include "Runtime/Program.h"

#include "Runtime/CPU/Executor.h"
#include "Runtime/Callback.h"
#include "Runtime/Fail.h"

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
    return openCUDADevice(ordinal);
  if (!openSimulator)
    fail("the target cuda-sim needs the library attn::attn");
  return openSimulator(options.gpu);
}

} // namespace

void Kernel::Program::runStep(const std::function<void(Diagnostics &)> &step) {
  ForkGuard noFork;
  Diagnostics diagnostics;
  reportingLackOfMemory([&] { step(diagnostics); });
  std::string &text = diagnostics.text;
  text.erase(text.find_last_not_of('\n') + 1);
  std::scoped_lock lock(mutex);
  if (!text.empty() && std::ranges::find(warnings, text) == warnings.end())
    warnings.push_back(std::move(text));
}

double
Kernel::Program::timeStep(const std::function<void(Diagnostics &)> &step) {
  auto start = std::chrono::steady_clock::now();
  runStep(step);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start)
      .count();
}

Kernel::Program::Program(
    Options chosen,
    const std::function<std::unique_ptr<Source>(Diagnostics &)> &open)
    : id(makeId()), options(std::move(chosen)) {
  checkThreadCount(options.threads, /*least=*/0);
  if (!isForGPU() && !options.gpu.empty())
    fail("the GPU architecture {} needs the target cuda or cuda-sim",
         options.gpu);
  runStep([&](Diagnostics &diagnostics) { source = open(diagnostics); });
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

const std::vector<SizeExpr> &
Kernel::Program::getRowCounts(const Specialization &facts) {
  std::unique_lock lock(mutex);
  auto found = rowCounts.find(facts);
  if (found == rowCounts.end()) {
    lock.unlock();
    std::vector<SizeExpr> counts;
    double seconds = timeStep([&](Diagnostics &diagnostics) {
      counts = source->getRowCounts(facts, options, diagnostics);
    });
    lock.lock();
    statistics.seconds += seconds;
    found = rowCounts.try_emplace(facts, std::move(counts)).first;
  }
  return found->second;
}

Specialization Kernel::Program::classifyRows(Specialization facts,
                                             const int64_t *sizes) {
  SizeValues values = source->getSignature().nameSizes(sizes);
  for (const SizeExpr &rows : getRowCounts(facts))
    facts.fewRows.emplace(
        rows.str(), attn::classifyRows(rows.evaluate(values).value_or(0)));
  return facts;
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
  double seconds = timeStep([&](Diagnostics &diagnostics) {
    variant.executable = source->compile(specialization, options, diagnostics);
  });
  programLock.lock();
  ++(variant.executable->wasStored ? statistics.loads
                                   : statistics.compilations);
  statistics.seconds += seconds;
  programLock.unlock();
  variantLock.unlock();

  if (poll) {
    CallbackScope scope;
    poll();
  }
  return *variant.executable;
}

} // namespace attn
