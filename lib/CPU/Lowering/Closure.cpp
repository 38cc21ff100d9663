#include "CPU/Lowering/Closure.h"

#include "attn/abi.h"
#include "mlir/Transforms/RegionUtils.h"

#include <cstddef>

using namespace mlir;

namespace attn::cpu {

constexpr int64_t slotBytes = sizeof(int64_t);

/// The integers that the entry may compute even for a launch with no tasks:
/// those that cannot trap, and those that the workspace's size needs anyway.
static DenseSet<Value> findSafeIntegers(func::FuncOp function) {
  DenseSet<Value> needed, safe;
  for (Operation &op : llvm::reverse(function.front()))
    if (isa<kernel::WorkspaceOp>(op) ||
        (op.getNumResults() == 1 && needed.contains(op.getResult(0))))
      needed.insert_range(op.getOperands());

  auto isInteger = [](Value x) { return x.getType().isIntOrIndex(); };
  safe.insert_range(
      llvm::make_filter_range(function.getArguments(), isInteger));
  for (Operation &op : function.front()) {
    if (op.getNumResults() != 1 || !isInteger(op.getResult(0)))
      continue;
    if (needed.contains(op.getResult(0)) ||
        (isPure(&op) && !op.getNumRegions() &&
         llvm::all_of(op.getOperands(),
                      [&](Value x) { return safe.contains(x); })))
      safe.insert(op.getResult(0));
  }
  return safe;
}

static DenseSet<Value> findPassedValues(func::FuncOp function) {
  DenseSet<Value> passed(llvm::from_range, function.getArguments());
  for (Value value : findSafeIntegers(function))
    if (value.getType().isIndex() && !getConstantIntValue(value))
      passed.insert(value);
  // The first temporary's offset is constant, which would set its users apart.
  for (auto view : function.getOps<memref::ViewOp>()) {
    if (!getConstantIntValue(view.getByteShift()))
      continue;
    Operation *own =
        OpBuilder(view).clone(*view.getByteShift().getDefiningOp());
    view.getByteShiftMutable().assign(own->getResult(0));
    passed.insert(own->getResult(0));
  }
  return passed;
}

std::vector<Closure> Closure::plan(func::FuncOp function) {
  DenseSet<Value> passed = findPassedValues(function);
  std::vector<Closure> closures;
  for (auto launch : function.getOps<kernel::LaunchOp>()) {
    Closure &closure = closures.emplace_back();
    SetVector<Value> used;
    getUsedValuesDefinedAbove(launch.getRegion(), used);
    for (size_t next = 0; next < used.size(); ++next) {
      Operation *op = used[next].getDefiningOp();
      if (passed.contains(used[next])) {
        closure.values.push_back(used[next]);
      } else if (!isa<kernel::WorkspaceOp>(op)) {
        used.insert_range(op->getOperands());
        getUsedValuesDefinedAbove(op->getRegions(), used);
      }
    }
  }
  return closures;
}

int64_t Closure::getBytes() const {
  return slotBytes * static_cast<int64_t>(values.size());
}

void Closure::write(AbiFunction &entry) const {
  Value slots = entry.field(entry.pointer, offsetof(attn_call, workspace));
  for (auto [slot, value] : llvm::enumerate(values)) {
    Value word = value.getType().isIndex()
                     ? entry.toInteger(entry.import(value))
                     : entry.findView(cast<BlockArgument>(value));
    LLVM::StoreOp::create(entry.b, word,
                          entry.address(slots, slot * slotBytes));
  }
}

void Closure::read(AbiFunction &task) const {
  Value slots = task.field(task.pointer, offsetof(attn_call, workspace));
  for (auto [slot, value] : llvm::enumerate(values)) {
    bool isIndex = value.getType().isIndex();
    Value word =
        task.load(isIndex ? task.i64 : task.pointer, slots, slot * slotBytes);
    task.bind(value, isIndex ? task.toIndex(word)
                             : task.readView(cast<BlockArgument>(value), word));
  }
}

} // namespace attn::cpu
