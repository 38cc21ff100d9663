#include "CPU/Lowering/ConvertToLLVM.h"
#include "CPU/Passes.h"
#include "Codegen/AbiFunction.h"
#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace attn::cpu {

#define GEN_PASS_DEF_OUTLINEMICROKERNELS
#include "CPU/Passes.h.inc"

namespace {

/// Leaves it to the caller to take tensors apart, so that the body needs only
/// flat buffers and the strides that it uses.
void hoistViews(MicroKernelOp op) {
  auto isOutside = [&](Value x) {
    return !op.getRegion().isAncestor(x.getParentRegion());
  };
  op.getBody()->walk([&](Operation *inner) {
    if ((inner->hasTrait<OpTrait::ConstantLike>() ||
         llvm::any_of(inner->getOperandTypes(), llvm::IsaPred<MemRefType>)) &&
        inner->getNumResults() > 0 && isPure(inner) &&
        llvm::all_of(inner->getOperands(), isOutside))
      inner->moveBefore(op);
  });
}

/// Whether the body is to have a copy of what defines `value`. Stack memory of
/// its own can stay in registers.
bool belongsInside(Value value, MicroKernelOp op) {
  return matchPattern(value, m_Constant()) ||
         (value.getDefiningOp<memref::AllocaOp>() &&
          llvm::all_of(value.getUsers(),
                       [&](Operation *user) { return op->isAncestor(user); }));
}

bool isUnaliasedStack(Value value) {
  auto stack = value.getDefiningOp<memref::AllocaOp>();
  return stack && stack.getType().hasStaticShape() &&
         llvm::none_of(value.getUsers(), [](Operation *user) {
           return llvm::any_of(user->getResultTypes(),
                               llvm::IsaPred<MemRefType>);
         });
}

/// Gives a private copy of a variable or small tile on the caller's stack. LLVM
/// keeps that in registers, since no other store can alias it.
Value copyInAndOut(Emitter &b, Value shared) {
  auto type = cast<MemRefType>(shared.getType());
  auto copy = [&](Value from, Value to) {
    if (type.getRank() == 0) {
      memref::StoreOp::create(b, memref::LoadOp::create(b, from), to);
      return;
    }
    auto whole = VectorType::get(type.getShape(), type.getElementType());
    Value zero = b.value(0);
    vector::StoreOp::create(b, vector::LoadOp::create(b, whole, from, zero), to,
                            zero);
  };
  Value own = memref::AllocaOp::create(b, type);
  copy(shared, own);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToEnd(b.getInsertionBlock());
  copy(own, shared);
  return own;
}

LogicalResult outlineMicroKernel(MicroKernelOp op, Operation *caller,
                                 const Twine &name,
                                 const TypeConverter &converter,
                                 SmallVector<LLVM::LLVMFuncOp> &distinct) {
  hoistViews(op);
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(op.getRegion(), captured);
  Emitter b(op.getLoc(), op), inside(op.getLoc(), op.getContext());
  inside.setInsertionPointToStart(op.getBody());
  auto cast = [](Emitter &b, Value value, Type type) {
    return value.getType() == type
               ? value
               : UnrealizedConversionCastOp::create(b, type, value)
                     .getResult(0);
  };

  SmallVector<Value> operands;
  for (Value value : captured) {
    if (belongsInside(value, op)) {
      replaceAllUsesInRegionWith(
          value, inside.clone(*value.getDefiningOp())->getResult(0),
          op.getRegion());
      continue;
    }
    auto buffer = dyn_cast<MemRefType>(value.getType());
    if (buffer && (buffer.getRank() > 1 || !buffer.getLayout().isIdentity()))
      return op.emitOpError("uses a buffer that is not flat: ") << buffer;
    Value operand = cast(b, value, converter.convertType(value.getType()));
    if (buffer)
      operand = MemRefDescriptor(operand).alignedPtr(b, b.getLoc());
    operands.push_back(operand);
    Value own = op.getBody()->addArgument(operand.getType(), b.getLoc());
    own = buffer ? makeMemRef(inside, buffer, own,
                              inside.value(0, b.getI64Type()), {}, {})
                 : cast(inside, own, value.getType());
    if (isUnaliasedStack(value))
      own = copyInAndOut(inside, own);
    replaceAllUsesInRegionWith(value, own, op.getRegion());
  }
  inside.setInsertionPointToEnd(op.getBody());
  LLVM::ReturnOp::create(inside, ValueRange());

  inside.setInsertionPoint(caller);
  auto function = LLVM::LLVMFuncOp::create(
      inside, name.str(),
      LLVM::LLVMFunctionType::get(
          b.getType<LLVM::LLVMVoidType>(),
          llvm::to_vector(ValueRange(operands).getTypes())),
      LLVM::Linkage::Internal, /*dsoLocal=*/false, LLVM::CConv::Fast);
  function.getBody().takeBody(op.getRegion());
  LLVM::CallOp::create(b, deduplicate(function, distinct), operands)
      .setCConv(LLVM::CConv::Fast);
  op.erase();
  return success();
}

struct OutlineMicroKernelsPass
    : impl::OutlineMicroKernelsBase<OutlineMicroKernelsPass> {
  void runOnOperation() override {
    BF16AsBitsConverter converter(&getContext());
    SmallVector<LLVM::LLVMFuncOp> distinct;
    for (auto caller : getOperation().getOps<FunctionOpInterface>())
      caller.walk([&](MicroKernelOp op) {
        if (failed(outlineMicroKernel(op, caller,
                                      caller.getName() + ".kernel" +
                                          Twine(distinct.size()),
                                      converter, distinct)))
          signalPassFailure();
      });
  }
};

} // namespace
} // namespace attn::cpu
