#include "JIT/Parallel.h"

#include "CPU/ConvertToLLVM.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/Support/ThreadPool.h"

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

static llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
generateObject(OwningOpRef<ModuleOp> part, const cpu::Machine &machine) {
  if (failed(cpu::convertToLLVM(*part)))
    return llvm::createStringError("cannot lower the kernel to LLVM's dialect");
  Unit unit;
  if (llvm::Error error = unit.translate(*part))
    return error;
  part = nullptr;
  return unit.generateCode(machine, llvm::CodeGenFileType::ObjectFile);
}

llvm::Expected<Objects> generateObjects(ModuleOp module,
                                        const cpu::Machine &machine) {
  auto parts =
      split(module, llvm::hardware_concurrency().compute_thread_count());
  Objects objects(parts.size());
  std::vector<std::string> errors(parts.size());
  auto generate = [&](size_t i) {
    auto object = generateObject(std::move(parts[i]), machine);
    if (object)
      objects[i] = (*object)->getBuffer();
    else
      errors[i] = llvm::toString(object.takeError());
  };

  MLIRContext &context = *module.getContext();
  // A pool of its own, since a shared one would not survive a fork. The context
  // takes locks for as long as it has one.
  llvm::DefaultThreadPool pool;
  context.setThreadPool(pool);
  for (size_t i = 1; i < parts.size(); ++i)
    pool.async(generate, i);
  generate(0);
  pool.wait();
  context.disableMultithreading();
  for (const std::string &error : errors)
    if (!error.empty())
      return llvm::createStringError(error);
  return objects;
}

} // namespace attn::jit
