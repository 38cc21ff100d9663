#include "CPU/Passes.h"
#include "Codegen/Emitter.h"
#include "Kernel/KernelOps.h"
#include "attn/abi.h"
#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

#include <cstddef>

using namespace mlir;

namespace attn::cpu {

#define GEN_PASS_DEF_OUTLINETASKS
#include "CPU/Passes.h.inc"

namespace {

/// A function of abi.h. It rebuilds, from its `attn_call`, whichever values of
/// the original function it needs.
class AbiFunction {
public:
  AbiFunction(func::FuncOp original, const Twine &suffix, Type result,
              unsigned moreArguments = 0)
      : b(original.getLoc(), original), original(original),
        converter(b.getContext()), i64(b.getI64Type()),
        pointer(LLVM::LLVMPointerType::get(b.getContext())) {
    SmallVector<Type> arguments{pointer};
    arguments.append(moreArguments, i64);
    function = LLVM::LLVMFuncOp::create(
        b, (original.getName() + suffix).str(),
        LLVM::LLVMFunctionType::get(result, arguments));
    b.setInsertionPointToStart(function.addEntryBlock(b));
    call = function.getArgument(0);
  }

  Value import(Value value);
  Value load(Type type, Value base, size_t offset) {
    return LLVM::LoadOp::create(
        b, type,
        LLVM::GEPOp::create(b, pointer, b.getI8Type(), base,
                            LLVM::GEPArg(static_cast<int32_t>(offset))));
  }
  Value field(Type type, size_t offset) { return load(type, call, offset); }
  Value failedCheck() {
    return field(pointer, offsetof(attn_call, failed_check));
  }
  Value toIndex(Value integer) {
    return b.indexCast(b(integer), b.getIndexType()).getValue();
  }
  Value toInteger(Value index) { return b.indexCast(b(index), i64).getValue(); }

  Emitter b;
  func::FuncOp original;
  LLVMTypeConverter converter;
  Type i64, pointer;
  LLVM::LLVMFuncOp function;
  Value call;
  IRMapping imported;

private:
  Value importArgument(BlockArgument argument);
  Value makeMemRef(Type type, Value data, ValueRange strides);
};

/// Lowered code never asks a memref for its sizes, so they stay unset.
Value AbiFunction::makeMemRef(Type type, Value data, ValueRange strides) {
  Location loc = b.getLoc();
  auto descriptor =
      MemRefDescriptor::poison(b, loc, converter.convertType(type));
  descriptor.setAllocatedPtr(b, loc, data);
  descriptor.setAlignedPtr(b, loc, data);
  descriptor.setOffset(b, loc, b.value(0, i64));
  for (auto [axis, stride] : llvm::enumerate(strides))
    descriptor.setStride(b, loc, axis, stride);
  return UnrealizedConversionCastOp::create(b, type, Value(descriptor))
      .getResult(0);
}

/// The arguments are the tensors, then the sizes.
Value AbiFunction::importArgument(BlockArgument argument) {
  size_t number = argument.getArgNumber();
  auto type = dyn_cast<MemRefType>(argument.getType());
  if (!type) {
    number -=
        llvm::count_if(original.getArgumentTypes(), llvm::IsaPred<MemRefType>);
    Value sizes = field(pointer, offsetof(attn_call, sizes));
    return toIndex(load(i64, sizes, number * sizeof(int64_t)));
  }
  Value tensors = field(pointer, offsetof(attn_call, tensors));
  size_t view = number * sizeof(attn_view);
  SmallVector<Value> strides;
  for (int64_t axis = 0; axis < type.getRank(); ++axis)
    strides.push_back(
        load(i64, tensors,
             view + offsetof(attn_view, strides) + axis * sizeof(int64_t)));
  return makeMemRef(
      type, load(pointer, tensors, view + offsetof(attn_view, data)), strides);
}

Value AbiFunction::import(Value value) {
  if (imported.contains(value))
    return imported.lookup(value);
  Operation *op = value.getDefiningOp();
  if (!op) {
    imported.map(value, importArgument(cast<BlockArgument>(value)));
  } else if (isa<kernel::WorkersOp>(op)) {
    imported.map(value, toIndex(field(i64, offsetof(attn_call, workers))));
  } else if (isa<kernel::WorkspaceOp>(op)) {
    Value data = field(pointer, offsetof(attn_call, workspace));
    imported.map(value, makeMemRef(value.getType(), data, b.value(1, i64)));
  } else {
    for (Value operand : op->getOperands())
      import(operand);
    b.clone(*op, imported);
  }
  return imported.lookup(value);
}

void lowerCheck(AbiFunction &task, kernel::CheckOp check,
                SmallVector<Attribute> &messages) {
  Emitter &b = task.b;
  if (!llvm::is_contained(messages, check.getMessageAttr()))
    messages.push_back(check.getMessageAttr());
  int64_t number =
      llvm::find(messages, check.getMessageAttr()) - messages.begin();
  b.setInsertionPoint(check);
  // Taking the largest makes the message the same at any thread count.
  b.ifThen(b(check.getFailed()), [&] {
    Value status = task.failedCheck();
    LLVM::AtomicRMWOp::create(b, LLVM::AtomicBinOp::max, status,
                              b.value(number + 1, task.i64),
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

LLVM::LLVMFuncOp outlineTask(func::FuncOp original, kernel::LaunchOp launch,
                             size_t number, SmallVector<Attribute> &messages) {
  AbiFunction task(original, ".task" + Twine(number),
                   LLVM::LLVMVoidType::get(original.getContext()), 2);
  task.function.setLinkage(LLVM::Linkage::Internal);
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
  for (auto [number, launch] :
       llvm::enumerate(original.getOps<kernel::LaunchOp>())) {
    Expr allowed =
        messages.empty()
            ? true
            : equal(b(entry.load(entry.i64, entry.failedCheck(), 0)), 0);
    Value count = entry.toInteger(entry.import(launch.getTasks()));
    LLVM::LLVMFuncOp task = outlineTask(original, launch, number, messages);
    b.ifThen(allowed, [&] {
      LLVM::CallOp::create(
          b, launchType,
          {entry.field(entry.pointer, offsetof(attn_call, launch)), entry.call,
           LLVM::AddressOfOp::create(b, task), count});
    });
  }
  LLVM::ReturnOp::create(b, ValueRange());

  AbiFunction sizer(original, workspaceSuffix, entry.i64);
  Value bytes = sizer.b.value(0);
  for (auto workspace : original.getOps<kernel::WorkspaceOp>())
    bytes = sizer.import(workspace.getBytes());
  LLVM::ReturnOp::create(sizer.b, sizer.toInteger(bytes));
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
