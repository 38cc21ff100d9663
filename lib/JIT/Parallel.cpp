#include "JIT/Parallel.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/Support/ThreadPool.h"

#include <deque>

using namespace mlir;

namespace attn::jit {

/// Modules of about equal size, each declaring what the others define.
static SmallVector<OwningOpRef<ModuleOp>> split(ModuleOp module,
                                                size_t maxParts) {
  /// Less than this does not pay for setting up a code generator.
  constexpr size_t opsPerPart = 500;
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
    for (auto [number, part] : llvm::enumerate(parts)) {
      LLVM::LLVMFuncOp copy =
          number == owner ? function.clone() : function.cloneWithoutRegions();
      copy.setLinkage(LLVM::Linkage::External);
      part->push_back(copy);
    }
  }
  return parts;
}

llvm::Expected<Objects> generateObjects(ModuleOp module,
                                        const cpu::Machine &machine) {
  std::deque<Unit> units;
  for (auto &part :
       split(module, llvm::hardware_concurrency().compute_thread_count()))
    if (llvm::Error error = units.emplace_back().translate(*part))
      return error;

  Objects objects(units.size());
  std::vector<std::string> errors(units.size());
  auto generate = [&](size_t i) {
    auto object =
        units[i].generateCode(machine, llvm::CodeGenFileType::ObjectFile);
    if (object)
      objects[i] = (*object)->getBuffer();
    else
      errors[i] = llvm::toString(object.takeError());
  };
  // A pool of its own, since a shared one would not survive a fork.
  llvm::DefaultThreadPool pool;
  for (size_t i = 1; i < units.size(); ++i)
    pool.async(generate, i);
  generate(0);
  pool.wait();
  for (const std::string &error : errors)
    if (!error.empty())
      return llvm::createStringError(error);
  return objects;
}

} // namespace attn::jit
