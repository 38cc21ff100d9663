#include "GPU/Lowering/DeviceFunction.h"

#include "GPU/Emit/Instructions.h"
#include "GPU/Passes.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using mlir::gpu::LaunchOp;

namespace attn::gpu {
namespace {

/// The status word's high half says which kernel failed, counted from 1.
constexpr int64_t statusPerKernel = int64_t{1} << 32;

SetVector<Value> findCaptured(LaunchOp launch) {
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(launch.getBody(), captured);
  return captured;
}

bool isConstant(Value value) { return matchPattern(value, m_Constant()); }

/// Only a name's letters and digits are sure to be valid in PTX.
std::string getKernelName(StringRef graph, int64_t number) {
  std::string name = "attn_";
  for (char letter : graph)
    name += llvm::isAlnum(letter) ? letter : '_';
  return name + "_" + std::to_string(number);
}

/// Lets the next kernel start, up to its own wait. The result always holds, but
/// neither LLVM nor ptxas can tell, so no load moves ahead of a branch on it.
Expr waitForEarlierKernel(Emitter &b) {
  return equal(
      b(assembly(b,
                 "griddepcontrol.wait; griddepcontrol.launch_dependents; "
                 "mov.u32 $0, %ctaid.y;",
                 "=r,~{memory}", {}, b.getI32Type())),
      0);
}

/// A kernel in the making, which gains a parameter for each thing it needs.
class DeviceFunction {
public:
  DeviceFunction(AbiFunction &host, LaunchOp launch, int64_t number)
      : host(host), launch(launch), number(number),
        b(launch.getLoc(), launch.getContext()) {}

  SmallVector<KernelParameter> build(mlir::gpu::GPUModuleOp module,
                                     bool startsEarly,
                                     SmallVector<Attribute> &messages);

private:
  void replaceIds();
  Value pass(Value value, bool isTensorMap = false);
  Value passInteger(OpFoldResult known);
  Value import(Value value);
  Value importMemRef(TypedValue<MemRefType> memref);
  Value getStatus();
  void lowerCheck(kernel::CheckOp check, SmallVector<Attribute> &messages);
  void setSignature();

  AbiFunction &host;
  LaunchOp launch;
  int64_t number;
  Emitter b;
  LLVM::LLVMFuncOp function;
  SmallVector<KernelParameter> parameters;
  Value status;
};

void DeviceFunction::replaceIds() {
  using namespace mlir::gpu;
  auto replace = [&](KernelDim3 ids, Value x, int64_t others) {
    ids.x.replaceAllUsesWith(x);
    for (Value id : {ids.y, ids.z})
      id.replaceAllUsesWith(b.value(others));
  };
  replace(launch.getBlockIds(), BlockIdOp::create(b, Dimension::x), 0);
  replace(launch.getThreadIds(), ThreadIdOp::create(b, Dimension::x), 0);
  replace(launch.getGridSize(), GridDimOp::create(b, Dimension::x), 1);
  replace(launch.getBlockSize(), import(launch.getBlockSizeX()), 1);
}

Value DeviceFunction::pass(Value value, bool isTensorMap) {
  parameters.push_back({value, isTensorMap});
  return function.front().addArgument(value.getType(), value.getLoc());
}

Value DeviceFunction::passInteger(OpFoldResult known) {
  if (std::optional<int64_t> constant = getConstantIntValue(known))
    return b.value(*constant, host.i64);
  return pass(host.toInteger(cast<Value>(known)));
}

/// Loads and stores need no sizes.
Value DeviceFunction::importMemRef(TypedValue<MemRefType> memref) {
  Value address =
      memref::ExtractAlignedPointerAsIndexOp::create(host.b, memref);
  Value global = pass(LLVM::IntToPtrOp::create(
      host.b, LLVM::LLVMPointerType::get(b.getContext(), /*addressSpace=*/1),
      host.toInteger(address)));
  Value data = LLVM::AddrSpaceCastOp::create(b, host.pointer, global);
  auto metadata = memref::ExtractStridedMetadataOp::create(host.b, memref);
  Value offset = passInteger(metadata.getConstifiedMixedOffset());
  auto strides = llvm::map_to_vector(
      metadata.getConstifiedMixedStrides(),
      [&](OpFoldResult stride) { return passInteger(stride); });
  return makeMemRef(b, memref.getType(), data, offset, {}, strides);
}

Value DeviceFunction::import(Value value) {
  if (isConstant(value))
    return b.clone(*value.getDefiningOp())->getResult(0);
  if (auto memref = dyn_cast<TypedValue<MemRefType>>(value))
    return importMemRef(memref);
  Type type = value.getType();
  if (type.isIndex())
    return b.make<arith::IndexCastOp>(type, passInteger(value)).getValue();
  if (type.isInteger(1))
    return arith::TruncIOp::create(
        b, type, pass(arith::ExtUIOp::create(host.b, b.getI32Type(), value)));
  // The host moves bf16 about as bits.
  if (type.isBF16())
    return arith::BitcastOp::create(
        b, type, pass(arith::BitcastOp::create(host.b, b.getI16Type(), value)));
  return pass(value, value.getDefiningOp<kernel::TensorMapOp>() != nullptr);
}

Value DeviceFunction::getStatus() {
  if (!status)
    status = pass(host.field(
        LLVM::LLVMPointerType::get(b.getContext(), /*addressSpace=*/1),
        offsetof(attn_call, failed_check)));
  return status;
}

/// Taking the largest gives the message that the CPU gives.
void DeviceFunction::lowerCheck(kernel::CheckOp check,
                                SmallVector<Attribute> &messages) {
  int64_t code = (number + 1) * statusPerKernel + numberCheck(check, messages);
  b.setInsertionPoint(check);
  b.ifThen(b(check.getFailed()), [&] {
    Value word = getStatus();
    LLVM::AtomicRMWOp::create(b, LLVM::AtomicBinOp::umax, word,
                              b.value(code, host.i64),
                              LLVM::AtomicOrdering::monotonic, "device");
  });
  check.erase();
}

void DeviceFunction::setSignature() {
  function.setType(LLVM::LLVMFunctionType::get(
      LLVM::LLVMVoidType::get(b.getContext()),
      llvm::to_vector(function.front().getArgumentTypes())));
  for (auto [place, parameter] : llvm::enumerate(parameters))
    if (parameter.isTensorMap)
      function.setArgAttrs(
          place,
          {{LLVM::LLVMDialect::getByValAttrName(),
            TypeAttr::get(LLVM::LLVMArrayType::get(b.getI8Type(),
                                                   ATTN_TENSOR_MAP_BYTES))},
           {LLVM::LLVMDialect::getAlignAttrName(), b.getI64IntegerAttr(64)},
           {NVVM::NVVMDialect::getGridConstantAttrName(), b.getUnitAttr()}});
  function->setAttr(NVVM::NVVMDialect::getKernelFuncAttrName(),
                    b.getUnitAttr());
  auto threads = static_cast<int32_t>(
      getConstantIntValue(launch.getBlockSizeX()).value_or(0));
  function->setAttr(NVVM::NVVMDialect::getMaxntidAttrName(),
                    b.getDenseI32ArrayAttr({threads, 1, 1}));
  if (Attribute blocks = launch->getDiscardableAttr(minBlocksName))
    function->setAttr(NVVM::NVVMDialect::getMinctasmAttrName(), blocks);
}

SmallVector<KernelParameter>
DeviceFunction::build(mlir::gpu::GPUModuleOp module, bool startsEarly,
                      SmallVector<Attribute> &messages) {
  host.b.setInsertionPoint(launch);
  b.setInsertionPointToEnd(module.getBody());
  function = LLVM::LLVMFuncOp::create(
      b, getKernelName(host.original.getName(), number),
      LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(b.getContext()), {}));
  Block *entry = function.addEntryBlock(b);
  b.setInsertionPointToStart(entry);

  for (Value value : findCaptured(launch))
    replaceAllUsesInRegionWith(value, import(value), launch.getBody());
  replaceIds();

  // A kernel stops for the failures of earlier kernels alone. Its own come
  // while it runs, and would stop only some threads of a block.
  Expr allowed = startsEarly ? waitForEarlierKernel(b) : true;
  if (!messages.empty()) {
    Expr word = b(LLVM::LoadOp::create(b, host.i64, getStatus(),
                                       /*alignment=*/0, /*isVolatile=*/true));
    allowed =
        allowed & (equal(word, 0) | (word >= (number + 1) * statusPerKernel));
  }
  Block &body = launch.getBody().front();
  b.ifThen(allowed, [&] {
    b.getBlock()->getOperations().splice(b.getInsertionPoint(),
                                         body.getOperations(), body.begin(),
                                         body.getTerminator()->getIterator());
  });
  LLVM::ReturnOp::create(b, ValueRange());

  function.walk([&](Operation *op) {
    if (auto check = dyn_cast<kernel::CheckOp>(op))
      lowerCheck(check, messages);
    // Only there does LLVM turn it into registers.
    else if (isa<memref::AllocaOp>(op) && op->getNumOperands() == 0)
      op->moveBefore(entry, entry->begin());
    else if (auto slot = dyn_cast<LLVM::AllocaOp>(op))
      slot->moveAfter(slot.getArraySize().getDefiningOp());
  });
  setSignature();
  return parameters;
}

} // namespace

LogicalResult checkOutlinable(LaunchOp launch) {
  auto isOne = [](Value size) { return isConstantIntValue(size, 1); };
  if (!llvm::all_of(
          ArrayRef<Value>{launch.getGridSizeY(), launch.getGridSizeZ(),
                          launch.getBlockSizeY(), launch.getBlockSizeZ()},
          isOne) ||
      !isConstant(launch.getBlockSizeX()) || !launch.getBody().hasOneBlock())
    return launch.emitOpError(
        "must be one block of code along x, with a constant number of threads");
  for (Value value : findCaptured(launch))
    if (!isConstant(value) && !value.getType().isIntOrIndexOrFloat() &&
        !isa<MemRefType, LLVM::LLVMPointerType>(value.getType()))
      return launch.emitOpError("cannot be passed a ") << value.getType();
  return success();
}

SmallVector<KernelParameter> outlineKernel(AbiFunction &host, LaunchOp launch,
                                           mlir::gpu::GPUModuleOp module,
                                           int64_t number, bool startsEarly,
                                           SmallVector<Attribute> &messages) {
  return DeviceFunction(host, launch, number)
      .build(module, startsEarly, messages);
}

} // namespace attn::gpu
