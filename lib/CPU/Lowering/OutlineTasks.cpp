#include "CPU/Lowering/Closure.h"
#include "CPU/Passes.h"
#include "Codegen/AbiFunction.h"
#include "Kernel/KernelOps.h"
#include "attn/abi.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/RegionUtils.h"

#include <cstddef>

using namespace mlir;

namespace attn::cpu {

#define GEN_PASS_DEF_OUTLINETASKS
#include "CPU/Passes.h.inc"

namespace {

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
                             const Closure &closure, size_t number,
                             SmallVector<Attribute> &messages) {
  AbiFunction task(entry.original, ".task" + Twine(number),
                   LLVM::LLVMVoidType::get(launch.getContext()), 2);
  task.function.setLinkage(LLVM::Linkage::Internal);
  task.reservedBytes = entry.reservedBytes;
  closure.read(task);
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

void outlineTasks(func::FuncOp original, SmallVector<Attribute> &messages) {
  Type nothing = LLVM::LLVMVoidType::get(original.getContext());
  AbiFunction entry(original, entrySuffix, nothing);
  Emitter &b = entry.b;
  auto launchType = LLVM::LLVMFunctionType::get(
      nothing, {entry.pointer, entry.pointer, entry.i64});
  std::vector<Closure> closures = Closure::plan(original);
  for (const Closure &closure : closures)
    entry.reservedBytes = std::max<int64_t>(
        entry.reservedBytes,
        llvm::alignTo(closure.getBytes(), ATTN_WORKSPACE_ALIGNMENT));
  SmallVector<LLVM::LLVMFuncOp> distinct;
  for (auto [number, launch, closure] :
       llvm::enumerate(original.getOps<kernel::LaunchOp>(), closures)) {
    Expr allowed =
        messages.empty()
            ? true
            : equal(b(entry.load(entry.i64, entry.failedCheck(), 0)), 0);
    Value count = entry.toInteger(entry.import(launch.getTasks()));
    LLVM::LLVMFuncOp task = deduplicate(
        outlineTask(entry, launch, closure, number, messages), distinct);
    closure.write(entry);
    b.ifThen(allowed, [&] {
      LLVM::CallOp::create(
          b, launchType,
          {entry.field(entry.pointer, offsetof(attn_call, launch)), entry.call,
           LLVM::AddressOfOp::create(b, task), count});
    });
  }
  LLVM::ReturnOp::create(b, ValueRange());

  addWorkspaceFunction(original, entry.reservedBytes);
  original.erase();
}

struct OutlineTasksPass : impl::OutlineTasksBase<OutlineTasksPass> {
  void runOnOperation() override {
    SmallVector<Attribute> messages;
    for (auto function : llvm::to_vector(getOperation().getOps<func::FuncOp>()))
      outlineTasks(function, messages);
    getOperation()->setAttr(checksName,
                            ArrayAttr::get(&getContext(), messages));
  }
};

} // namespace
} // namespace attn::cpu
