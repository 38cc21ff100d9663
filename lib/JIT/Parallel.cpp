#include "JIT/JIT.h"

#include "CPU/Passes.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/ThreadPool.h"

#include <future>

using namespace mlir;

namespace attn::jit {

/// Moves the functions into modules of about equal size, each of which declares
/// what the others define.
static SmallVector<OwningOpRef<ModuleOp>> split(ModuleOp module,
                                                size_t maxParts) {
  /// Less than this does not pay for setting up a code generator.
  constexpr size_t opsPerPart = 150;
  SmallVector<std::pair<size_t, LLVM::LLVMFuncOp>> functions;
  for (auto function : module.getOps<LLVM::LLVMFuncOp>()) {
    size_t ops = 0;
    function.walk([&](Operation *) { ++ops; });
    // Allocating registers takes more than linear time.
    ops += ops * ops / 2000;
    functions.emplace_back(ops, function);
  }
  std::ranges::sort(functions, std::greater(), [](auto &x) { return x.first; });

  size_t large =
      llvm::count_if(functions, [](auto &x) { return x.first >= opsPerPart; });
  SmallVector<size_t> loads(std::clamp<size_t>(large, 1, maxParts));
  SmallVector<OwningOpRef<ModuleOp>> parts;
  while (parts.size() < loads.size())
    parts.push_back(ModuleOp::create(module.getLoc()));
  for (auto [ops, function] : functions) {
    size_t owner = std::ranges::min_element(loads) - loads.begin();
    loads[owner] += ops;
    function->remove();
    function.setLinkage(LLVM::Linkage::External);
    for (auto [number, part] : llvm::enumerate(parts))
      part->push_back(number == owner ? function
                                      : function.cloneWithoutRegions());
  }
  return parts;
}

namespace {

llvm::Error generateObject(OwningOpRef<ModuleOp> part,
                           const cpu::Machine &machine, std::string &object) {
  if (failed(cpu::convertToLLVM(*part)))
    return llvm::createStringError("cannot lower the kernel to LLVM's dialect");
  Unit unit;
  if (llvm::Error error = unit.translate(*part))
    return error;
  part = nullptr;
  auto code = unit.generateCode(machine, llvm::CodeGenFileType::ObjectFile);
  if (code)
    object = (*code)->getBuffer();
  return code.takeError();
}

/// A context takes locks only while it has a pool. LLVM's own aborts if it
/// cannot start a thread, and this one starts none.
class InlinePool : public llvm::ThreadPoolInterface {
  void asyncEnqueue(llvm::unique_function<void()> task,
                    llvm::ThreadPoolTaskGroup *) override {
    task();
  }
  void wait() override {}
  void wait(llvm::ThreadPoolTaskGroup &) override {}
  unsigned getMaxConcurrency() const override { return 1; }
};

/// If there can be no thread for it, `work` runs when it is waited for.
std::future<void> startThread(bool hasRoom, const std::function<void()> &work) {
  try {
    if (hasRoom)
      return std::async(std::launch::async, work);
  } catch (const std::system_error &) { // NOLINT(bugprone-empty-catch)
  }
  return std::async(std::launch::deferred, work);
}

} // namespace

llvm::Expected<Objects> generateObjects(ModuleOp module,
                                        const cpu::Machine &machine,
                                        Headroom &headroom) {
  unsigned cores = llvm::hardware_concurrency().compute_thread_count();
  auto parts = split(module, cores);
  Objects objects(parts.size());
  std::vector<std::string> errors(parts.size());
  bool hasRoom = cores > 1 && headroom.addThreads(std::ssize(parts));
  InlinePool pool;
  module.getContext()->setThreadPool(pool);
  llvm::scope_exit dropPool(
      [&] { module.getContext()->disableMultithreading(); });
  std::vector<std::future<void>> started;
  for (size_t i = 0; i < parts.size(); ++i)
    started.push_back(startThread(hasRoom, [&, i] {
      errors[i] = llvm::toString(
          generateObject(std::move(parts[i]), machine, objects[i]));
    }));
  for (std::future<void> &part : started)
    part.get();

  for (const std::string &error : errors)
    if (!error.empty())
      return llvm::createStringError(error);
  return objects;
}

} // namespace attn::jit
