#include "CPU/Lowering/Calls.h"
#include "CPU/Passes.h"
#include "Codegen/AbiFunction.h"
#include "Kernel/KernelOps.h"
#include "attn/abi.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/RegionUtils.h"

#include <cstddef>

using namespace mlir;

namespace attn::cpu {

#define GEN_PASS_DEF_OUTLINETASKS
#include "CPU/Passes.h.inc"

namespace {

constexpr int64_t slotBytes = sizeof(int64_t);

/// The integers that the entry may compute even for a launch with no tasks:
/// those that cannot trap, and those that the workspace's size needs anyway.
DenseSet<Value> findSafeIntegers(func::FuncOp function) {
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

DenseSet<Value> findPassedValues(func::FuncOp function) {
  DenseSet<Value> passed(llvm::from_range, function.getArguments());
  for (Value value : findSafeIntegers(function))
    if (value.getType().isIndex() && !getConstantIntValue(value))
      passed.insert(value);
  for (auto blocks : function.getOps<scf::ForOp>())
    passed.insert(blocks.getInductionVar());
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

/// What the entry hands to a launch's tasks, at the start of the workspace:
/// sizes, offsets and the addresses of tensors' views. A task then repeats none
/// of that arithmetic, and launches that differ only in it have the same code.
SmallVector<Value> findClosure(kernel::LaunchOp launch,
                               const DenseSet<Value> &passed) {
  SmallVector<Value> closure;
  SetVector<Value> used;
  getUsedValuesDefinedAbove(launch.getRegion(), used);
  for (size_t next = 0; next < used.size(); ++next) {
    Operation *op = used[next].getDefiningOp();
    if (passed.contains(used[next])) {
      closure.push_back(used[next]);
    } else if (!isa<kernel::WorkspaceOp>(op)) {
      used.insert_range(op->getOperands());
      getUsedValuesDefinedAbove(op->getRegions(), used);
    }
  }
  return closure;
}

void writeClosure(AbiFunction &entry, ArrayRef<Value> values) {
  Value slots = entry.field(entry.pointer, offsetof(attn_call, workspace));
  for (auto [slot, value] : llvm::enumerate(values)) {
    Value word = value.getType().isIndex()
                     ? entry.toInteger(entry.import(value))
                     : entry.findView(cast<BlockArgument>(value));
    LLVM::StoreOp::create(entry.b, word,
                          entry.address(slots, slot * slotBytes));
  }
}

/// Makes `task` import `values` from the closure.
void readClosure(AbiFunction &task, ArrayRef<Value> values) {
  Value slots = task.field(task.pointer, offsetof(attn_call, workspace));
  for (auto [slot, value] : llvm::enumerate(values)) {
    bool isIndex = value.getType().isIndex();
    Value word =
        task.load(isIndex ? task.i64 : task.pointer, slots, slot * slotBytes);
    task.bind(value, isIndex ? task.toIndex(word)
                             : task.readView(cast<BlockArgument>(value), word));
  }
}

void lowerCheck(AbiFunction &task, kernel::CheckOp check,
                SmallVector<Attribute> &messages) {
  Emitter &b = task.b;
  int64_t number = numberCheck(check, messages);
  b.setInsertionPoint(check);
  // Taking the largest makes the message the same at any thread count.
  b.ifThen(b(check.getFailed()), [&] {
    Value status = task.failedCheck();
    LLVM::AtomicRMWOp::create(b, LLVM::AtomicBinOp::max, status,
                              b.value(number, task.i64),
                              LLVM::AtomicOrdering::monotonic);
  });
  check.erase();
}

void lowerSurvey(AbiFunction &task, kernel::SurveyOp survey) {
  Emitter &b = task.b;
  auto module = task.function->getParentOfType<ModuleOp>();
  auto callee = module.lookupSymbol<LLVM::LLVMFuncOp>(surveyName);
  if (!callee) {
    b.setInsertionPointToStart(module.getBody());
    callee = LLVM::LLVMFuncOp::create(
        b, surveyName,
        LLVM::LLVMFunctionType::get(
            LLVM::LLVMVoidType::get(b.getContext()),
            SmallVector<Type>(survey.getFacts().size(), task.i64)));
  }
  b.setInsertionPoint(survey);
  LLVM::CallOp::create(b, callee,
                       llvm::map_to_vector(survey.getFacts(), [&](Value fact) {
                         return task.toInteger(fact);
                       }));
  survey.erase();
}

LLVM::LLVMFuncOp outlineTask(const AbiFunction &entry, kernel::LaunchOp launch,
                             ArrayRef<Value> closure, size_t number,
                             SmallVector<Attribute> &messages) {
  AbiFunction task(entry.original, ".task" + Twine(number),
                   LLVM::LLVMVoidType::get(launch.getContext()), 2);
  task.function.setLinkage(LLVM::Linkage::Internal);
  task.reservedBytes = entry.reservedBytes;
  readClosure(task, closure);
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(launch.getRegion(), captured);
  for (Value value : captured)
    replaceAllUsesInRegionWith(value, task.import(value), launch.getRegion());
  for (BlockArgument argument : launch.getBody()->getArguments())
    argument.replaceAllUsesWith(
        task.toIndex(task.function.getArgument(argument.getArgNumber() + 1)));
  Block &body = task.function.front();
  body.getOperations().splice(body.end(), launch.getBody()->getOperations());
  LLVM::ReturnOp::create(task.b, ValueRange());

  body.walk([&](Operation *op) {
    if (auto check = dyn_cast<kernel::CheckOp>(op))
      lowerCheck(task, check, messages);
    else if (auto survey = dyn_cast<kernel::SurveyOp>(op))
      lowerSurvey(task, survey);
  });
  return task.function;
}

/// An argument of a private function, as its entry takes it.
Value passOperand(AbiFunction &entry, Value operand) {
  Emitter &b = entry.b;
  if (operand.getType().isIndex())
    return entry.toInteger(entry.import(operand));
  if (auto tensor = dyn_cast<BlockArgument>(operand))
    return LLVM::PtrToIntOp::create(b, entry.i64, entry.findView(tensor));
  auto view = cast<memref::ViewOp>(operand.getDefiningOp());
  Expr start = b.make<memref::ExtractAlignedPointerAsIndexOp>(
      entry.import(view.getSource()));
  return entry.toInteger(b.value(start + b(entry.import(view.getByteShift()))));
}

/// Outlines all of a module's functions, which share the room for closures.
class TaskOutliner {
public:
  void findClosures(func::FuncOp function);
  /// After its callees.
  void outline(func::FuncOp original);

  SmallVector<Attribute> messages;

private:
  DenseMap<Operation *, SmallVector<Value>> closures;
  llvm::StringMap<LLVM::LLVMFuncOp> entries;
  SmallVector<LLVM::LLVMFuncOp> distinct;
  int64_t reservedBytes = 0;
};

void TaskOutliner::findClosures(func::FuncOp function) {
  DenseSet<Value> passed = findPassedValues(function);
  for (auto launch : kernel::getKernels<kernel::LaunchOp>(function)) {
    size_t slots = (closures[launch] = findClosure(launch, passed)).size();
    reservedBytes = std::max<int64_t>(
        reservedBytes,
        llvm::alignTo(slots * slotBytes, ATTN_WORKSPACE_ALIGNMENT));
  }
}

void TaskOutliner::outline(func::FuncOp original) {
  Type nothing = LLVM::LLVMVoidType::get(original.getContext());
  AbiFunction entry(original, entrySuffix, nothing,
                    original.isPrivate() ? original.getNumArguments() : 0);
  entry.reservedBytes = reservedBytes;
  Emitter &b = entry.b;
  auto launchType = LLVM::LLVMFunctionType::get(
      nothing, {entry.pointer, entry.pointer, entry.i64});
  auto isAllowed = [&] {
    return messages.empty()
               ? true
               : equal(b(entry.load(entry.i64, entry.failedCheck(), 0)), 0);
  };
  auto invoke = [&](func::CallOp call) {
    SmallVector<Value> operands{entry.call};
    for (Value operand : call.getOperands())
      operands.push_back(passOperand(entry, operand));
    b.ifThen(isAllowed(), [&] {
      LLVM::CallOp::create(b, entries.at(call.getCallee()), operands);
    });
  };
  size_t number = 0;
  auto start = [&](kernel::LaunchOp launch) {
    Expr allowed = isAllowed();
    Value count = entry.toInteger(entry.import(launch.getTasks()));
    LLVM::LLVMFuncOp task = deduplicate(
        outlineTask(entry, launch, closures[launch], number++, messages),
        distinct);
    writeClosure(entry, closures[launch]);
    b.ifThen(allowed, [&] {
      LLVM::CallOp::create(
          b, launchType,
          {entry.field(entry.pointer, offsetof(attn_call, launch)), entry.call,
           LLVM::AddressOfOp::create(b, task), count});
    });
  };
  for (Operation &op : original.front()) {
    if (auto launch = dyn_cast<kernel::LaunchOp>(op))
      start(launch);
    else if (auto call = dyn_cast<func::CallOp>(op))
      invoke(call);
    else if (auto blocks = dyn_cast<scf::ForOp>(op))
      b.forRange(0, b(entry.import(blocks.getUpperBound())), 1, [&](Expr trip) {
        entry.inScope([&] {
          entry.bind(blocks.getInductionVar(), trip.getValue());
          llvm::for_each(blocks.getOps<kernel::LaunchOp>(), start);
        });
      });
  }
  LLVM::ReturnOp::create(b, ValueRange());

  if (original.isPrivate()) {
    entry.function.setLinkage(LLVM::Linkage::Internal);
    entries[original.getName()] = entry.function;
  } else {
    addWorkspaceFunction(original, reservedBytes);
  }
}

struct OutlineTasksPass : impl::OutlineTasksBase<OutlineTasksPass> {
  void runOnOperation() override {
    SmallVector<func::FuncOp> functions;
    for (bool isCallee : {true, false})
      for (auto function : getOperation().getOps<func::FuncOp>())
        if (function.isPrivate() == isCallee)
          functions.push_back(function);
    TaskOutliner outliner;
    SymbolTable symbols(getOperation());
    for (func::FuncOp function : functions) {
      if (failed(checkCalls(function, symbols)))
        return signalPassFailure();
      makeRoomForCallees(function, symbols);
      outliner.findClosures(function);
    }
    for (func::FuncOp function : functions)
      outliner.outline(function);
    for (func::FuncOp function : functions)
      function.erase();
    getOperation()->setAttr(checksName,
                            ArrayAttr::get(&getContext(), outliner.messages));
  }
};

} // namespace
} // namespace attn::cpu
