#include "GPU/Lowering/DeviceFunction.h"
#include "GPU/Passes.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

#include <cstddef>

using namespace mlir;
using mlir::gpu::GPUModuleOp;
using mlir::gpu::LaunchOp;

namespace attn::gpu {

#define GEN_PASS_DEF_OUTLINEKERNELS
#include "GPU/Passes.h.inc"

namespace {

/// Stack memory that lasts for the whole call.
Value reserve(AbiFunction &host, size_t bytes, unsigned alignment = 16) {
  Emitter &b = host.b;
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(&host.function.front());
  return LLVM::AllocaOp::create(b, host.pointer,
                                LLVM::LLVMArrayType::get(b.getI8Type(), bytes),
                                b.value(1, host.i64), alignment);
}

/// Calls the member of `attn_device` at this offset.
void callDevice(AbiFunction &host, size_t member, ValueRange arguments) {
  Value device = host.field(host.pointer, offsetof(attn_call, device));
  SmallVector<Value> operands{host.load(host.pointer, device, member),
                              host.call};
  llvm::append_range(operands, arguments);
  auto type = LLVM::LLVMFunctionType::get(
      LLVM::LLVMVoidType::get(host.b.getContext()),
      llvm::to_vector(ValueRange(operands).drop_front().getTypes()));
  LLVM::CallOp::create(host.b, type, operands);
}

void lowerLaunch(AbiFunction &host, LaunchOp launch, int64_t number,
                 ArrayRef<KernelParameter> parameters) {
  Emitter &b = host.b;
  b.setInsertionPoint(launch);
  Value list = reserve(host, parameters.size() * sizeof(void *));
  for (auto [place, parameter] : llvm::enumerate(parameters)) {
    Value slot = parameter.value;
    if (!parameter.isTensorMap) {
      slot = reserve(host, /*bytes=*/16);
      LLVM::StoreOp::create(b, parameter.value, slot);
    }
    LLVM::StoreOp::create(b, slot, host.address(list, place * sizeof(void *)));
  }
  Value sharedBytes = launch.getDynamicSharedMemorySize();
  callDevice(host, offsetof(attn_device, launch),
             {b.value(number, host.i64), host.toInteger(launch.getGridSizeX()),
              host.toInteger(launch.getBlockSizeX()),
              sharedBytes
                  ? b.createOrFold<arith::ExtUIOp>(host.i64, sharedBytes)
                  : b.value(0, host.i64),
              list});
  launch.erase();
}

void lowerTensorMap(AbiFunction &host, kernel::TensorMapOp op) {
  Emitter &b = host.b;
  b.setInsertionPoint(op);
  Value box = reserve(host, sizeof(attn_tensor_box));
  auto set = [&](size_t member, size_t axis, const Expr &value) {
    Value integer = b.indexCast(value, host.i64).getValue();
    LLVM::StoreOp::create(b, integer,
                          host.address(box, member + axis * sizeof(int64_t)));
  };
  set(offsetof(attn_tensor_box, data), 0, b(op.getAddress()));
  set(offsetof(attn_tensor_box, element_bytes), 0, op.getElementBytes());
  set(offsetof(attn_tensor_box, swizzle_bytes), 0, op.getSwizzle());
  set(offsetof(attn_tensor_box, rank), 0, op.getSizes().size());
  for (auto [axis, size] : llvm::enumerate(op.getSizes())) {
    set(offsetof(attn_tensor_box, sizes), axis, b(size));
    set(offsetof(attn_tensor_box, box), axis, op.getBox()[axis]);
    set(offsetof(attn_tensor_box, strides), axis,
        axis == 0 ? Expr(op.getElementBytes()) : b(op.getStrides()[axis - 1]));
  }
  Value map = reserve(host, ATTN_TENSOR_MAP_BYTES, ATTN_TENSOR_MAP_BYTES);
  callDevice(host, offsetof(attn_device, encode), {box, map});
  op.getResult().replaceAllUsesWith(map);
  op.erase();
}

/// Moves the original function's code into `host`.
void takeBody(AbiFunction &host) {
  Block &body = host.original.front();
  SmallVector<Value> given(body.getArguments());
  for (auto workspace : body.getOps<kernel::WorkspaceOp>())
    given.push_back(workspace);
  host.original.walk(
      [&](kernel::WorkersOp workers) { given.push_back(workers); });
  for (Value value : given) {
    if (!value.use_empty())
      value.replaceAllUsesWith(host.import(value));
    if (Operation *op = value.getDefiningOp())
      op->erase();
  }
  Block &entry = host.function.front();
  entry.getOperations().splice(entry.end(), body.getOperations(), body.begin(),
                               body.getTerminator()->getIterator());
  LLVM::ReturnOp::create(host.b, ValueRange());
}

void outlineKernels(func::FuncOp original, GPUModuleOp module, bool startsEarly,
                    SmallVector<Attribute> &messages) {
  addWorkspaceFunction(original);
  AbiFunction host(original, entrySuffix,
                   LLVM::LLVMVoidType::get(original.getContext()));
  takeBody(host);
  SmallVector<LaunchOp> launches;
  host.function.walk([&](LaunchOp launch) { launches.push_back(launch); });
  for (LaunchOp launch : launches) {
    int64_t number = std::ssize(module.getBody()->getOperations());
    lowerLaunch(
        host, launch, number,
        outlineKernel(host, launch, module, number, startsEarly, messages));
  }
  host.function.walk([&](kernel::TensorMapOp op) { lowerTensorMap(host, op); });
  original.erase();

  // Unlike a GPU, the host may have no instruction to convert bf16.
  RewritePatternSet patterns(module.getContext());
  arith::populateExpandBFloat16Patterns(patterns);
  walkAndApplyPatterns(host.function, std::move(patterns));
}

struct OutlineKernelsPass : impl::OutlineKernelsBase<OutlineKernelsPass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto machine = report(getArchitecture(gpu), getOperation());
    if (!machine)
      return signalPassFailure();
    if (module
            .walk([](LaunchOp launch) -> WalkResult {
              return checkOutlinable(launch);
            })
            .wasInterrupted())
      return signalPassFailure();
    auto b = OpBuilder::atBlockEnd(module.getBody());
    auto kernels = GPUModuleOp::create(b, module.getLoc(), "attn.kernels");
    SmallVector<Attribute> messages;
    for (auto function : llvm::to_vector(module.getOps<func::FuncOp>()))
      outlineKernels(function, kernels, machine->startsEarly(), messages);
    module->setAttr(checksName, b.getArrayAttr(messages));
  }
};

} // namespace
} // namespace attn::gpu
