#include "JIT/Updates.h"

#include "Kernel/KernelOps.h"

using namespace mlir;

namespace attn::jit {

/// Adds the launches that may write to `memory`, or to any view of it.
static void findWriters(Value memory, DenseSet<Operation *> &launches) {
  for (Operation *user : memory.getUsers()) {
    bool yields = user->hasTrait<OpTrait::IsTerminator>();
    for (Value view : (yields ? user->getParentOp() : user)->getResults())
      if (isa<MemRefType>(view.getType()))
        findWriters(view, launches);
    if (!isa<MemoryEffectOpInterface>(user) ||
        hasEffect<MemoryEffects::Write>(user, memory))
      launches.insert(user->getParentOfType<kernel::LaunchOp>());
  }
}

Launches findUpdatingLaunches(func::FuncOp function,
                              const Signature &signature) {
  DenseSet<Operation *> writers;
  for (auto [number, result] : llvm::enumerate(signature.results))
    if (result.updates)
      findWriters(function.getArgument(signature.inputs.size() + number),
                  writers);
  Launches found;
  for (auto [number, launch] :
       llvm::enumerate(function.getOps<kernel::LaunchOp>()))
    if (writers.contains(launch)) {
      if (found.end == 0)
        found.begin = static_cast<int64_t>(number);
      found.end = static_cast<int64_t>(number) + 1;
    }
  return found;
}

} // namespace attn::jit
