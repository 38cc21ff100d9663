#include "Codegen/AbiFunction.h"

#include "Codegen/Passes.h"
#include "attn/abi.h"
#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Transforms/RegionUtils.h"

#include <cstddef>

using namespace mlir;

namespace attn {

AbiFunction::AbiFunction(func::FuncOp original, const Twine &suffix,
                         Type result, unsigned moreArguments)
    : b(original.getLoc(), original), original(original), i64(b.getI64Type()),
      pointer(LLVM::LLVMPointerType::get(b.getContext())) {
  SmallVector<Type> arguments{pointer};
  arguments.append(moreArguments, i64);
  function =
      LLVM::LLVMFuncOp::create(b, (original.getName() + suffix).str(),
                               LLVM::LLVMFunctionType::get(result, arguments));
  b.setInsertionPointToStart(function.addEntryBlock(b));
  call = function.getArgument(0);
}

Value AbiFunction::address(Value base, size_t offset) {
  return LLVM::GEPOp::create(b, pointer, b.getI8Type(), base,
                             LLVM::GEPArg(static_cast<int32_t>(offset)));
}

Value AbiFunction::load(Type type, Value base, size_t offset) {
  return LLVM::LoadOp::create(b, type, address(base, offset));
}

Value AbiFunction::field(Type type, size_t offset) {
  return load(type, call, offset);
}

Value AbiFunction::failedCheck() {
  return field(pointer, offsetof(attn_call, failed_check));
}

Value AbiFunction::toIndex(Value integer) {
  return b.toIndex(b(integer)).getValue();
}

Value AbiFunction::toInteger(Value index) {
  return b.indexCast(b(index), i64).getValue();
}

Value AbiFunction::getParameter(BlockArgument argument) {
  return function.getArgument(argument.getArgNumber() + 1);
}

Value AbiFunction::findView(BlockArgument tensor) {
  if (original.isPrivate())
    return LLVM::IntToPtrOp::create(b, pointer, getParameter(tensor));
  return address(field(pointer, offsetof(attn_call, tensors)),
                 tensor.getArgNumber() * sizeof(attn_view));
}

Value AbiFunction::readView(BlockArgument tensor, Value view) {
  auto type = cast<MemRefType>(tensor.getType());
  if (original.getArgAttr(tensor.getArgNumber(), temporaryName))
    return makeMemRef(b, type, view, b.value(0, i64), {}, {});
  auto loadAxes = [&](size_t member) {
    return llvm::map_to_vector(llvm::seq(type.getRank()), [&](int64_t axis) {
      return load(i64, view, member + axis * sizeof(int64_t));
    });
  };
  SmallVector<Value> sizes;
  if (llvm::any_of(
          tensor.getUsers(),
          llvm::IsaPred<memref::DimOp, memref::ExtractStridedMetadataOp>))
    sizes = loadAxes(offsetof(attn_view, shape));
  SmallVector<Value> strides = loadAxes(offsetof(attn_view, strides));
  Value data = load(pointer, view, offsetof(attn_view, data));
  return makeMemRef(b, type, data, b.value(0, i64), sizes, strides);
}

/// The arguments are the tensors, then the sizes.
Value AbiFunction::importArgument(BlockArgument argument) {
  if (isa<MemRefType>(argument.getType()))
    return readView(argument, findView(argument));
  if (original.isPrivate())
    return toIndex(getParameter(argument));
  size_t number =
      argument.getArgNumber() -
      llvm::count_if(original.getArgumentTypes(), llvm::IsaPred<MemRefType>);
  Value sizes = field(pointer, offsetof(attn_call, sizes));
  return toIndex(load(i64, sizes, number * sizeof(int64_t)));
}

Value AbiFunction::import(Value value) {
  if (imported.contains(value))
    return imported.lookup(value);
  Operation *op = value.getDefiningOp();
  if (!op) {
    imported.map(value, importArgument(cast<BlockArgument>(value)));
  } else if (isa<kernel::WorkersOp>(op)) {
    imported.map(value, toIndex(field(i64, offsetof(attn_call, workers))));
  } else if (auto workspace = dyn_cast<kernel::WorkspaceOp>(op)) {
    Value data =
        address(field(pointer, offsetof(attn_call, workspace)), reservedBytes);
    Value offset = b.value(0, i64);
    imported.map(value, makeMemRef(b, workspace.getType(), data, offset, {},
                                   b.value(1, i64)));
  } else {
    for (Value operand : op->getOperands())
      import(operand);
    visitUsedValuesDefinedAbove(op->getRegions(),
                                [&](OpOperand *use) { import(use->get()); });
    b.clone(*op, imported);
  }
  return imported.lookup(value);
}

void addWorkspaceFunction(func::FuncOp original, int64_t reservedBytes) {
  AbiFunction sizer(original, workspaceSuffix,
                    IntegerType::get(original.getContext(), 64));
  Value bytes = sizer.b.value(0);
  for (auto workspace : original.getOps<kernel::WorkspaceOp>())
    bytes = sizer.import(workspace.getBytes());
  bytes = sizer.b.value(sizer.b(bytes) + reservedBytes);
  LLVM::ReturnOp::create(sizer.b, sizer.toInteger(bytes));
}

LLVM::LLVMFuncOp deduplicate(LLVM::LLVMFuncOp function,
                             SmallVector<LLVM::LLVMFuncOp> &distinct) {
  for (LLVM::LLVMFuncOp earlier : distinct)
    if (OperationEquivalence::isRegionEquivalentTo(
            &earlier.getBody(), &function.getBody(),
            OperationEquivalence::IgnoreLocations)) {
      function.erase();
      return earlier;
    }
  return distinct.emplace_back(function);
}

Value makeMemRef(Emitter &b, MemRefType type, Value data, Value offset,
                 ValueRange sizes, ValueRange strides) {
  Location loc = b.getLoc();
  LLVMTypeConverter converter(b.getContext());
  auto descriptor =
      MemRefDescriptor::poison(b, loc, converter.convertType(type));
  descriptor.setAllocatedPtr(b, loc, data);
  descriptor.setAlignedPtr(b, loc, data);
  descriptor.setOffset(b, loc, offset);
  for (auto [axis, size] : llvm::enumerate(sizes))
    descriptor.setSize(b, loc, axis, size);
  for (auto [axis, stride] : llvm::enumerate(strides))
    descriptor.setStride(b, loc, axis, stride);
  return UnrealizedConversionCastOp::create(b, type, Value(descriptor))
      .getResult(0);
}

int64_t numberCheck(kernel::CheckOp check, SmallVector<Attribute> &messages) {
  if (!llvm::is_contained(messages, check.getMessageAttr()))
    messages.push_back(check.getMessageAttr());
  return llvm::find(messages, check.getMessageAttr()) - messages.begin() + 1;
}

} // namespace attn
