#include "CPU/Lowering/BF16.h"
#include "CPU/Passes.h"
#include "Codegen/AbiFunction.h"
#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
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

/// Whether `value` is a variable or a small tile on the stack, with no other
/// name. LLVM keeps those in registers unless their address is passed on.
bool livesInRegisters(Value value) {
  auto stack = value.getDefiningOp<memref::AllocaOp>();
  return stack && stack.getType().hasStaticShape() &&
         llvm::none_of(value.getUsers(), [](Operation *user) {
           return isa<memref::ExtractAlignedPointerAsIndexOp>(user) ||
                  llvm::any_of(user->getResultTypes(),
                               llvm::IsaPred<MemRefType>);
         });
}

Value loadWhole(Emitter &b, Value memory) {
  auto type = cast<MemRefType>(memory.getType());
  if (type.getRank() == 0)
    return memref::LoadOp::create(b, memory);
  auto whole = VectorType::get(type.getShape(), type.getElementType());
  return vector::LoadOp::create(b, whole, memory, b.value(0));
}

void storeWhole(Emitter &b, Value whole, Value memory) {
  if (cast<MemRefType>(memory.getType()).getRank() == 0)
    memref::StoreOp::create(b, whole, memory);
  else
    vector::StoreOp::create(b, whole, memory, b.value(0));
}

/// The conversion to LLVM's dialect cancels these.
Value castTo(Emitter &b, Type type, Value value) {
  if (value.getType() == type)
    return value;
  return UnrealizedConversionCastOp::create(b, type, value).getResult(0);
}

LogicalResult outlineMicroKernel(MicroKernelOp op, FunctionOpInterface caller,
                                 const TypeConverter &converter,
                                 SmallVector<LLVM::LLVMFuncOp> &distinct) {
  hoistViews(op);
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(op.getRegion(), captured);
  Emitter outside(op.getLoc(), op), inside(op.getLoc(), op.getContext());
  inside.setInsertionPointToStart(op.getBody());
  auto toLLVM = [&](Emitter &b, Value value) {
    return castTo(b, converter.convertType(value.getType()), value);
  };
  SmallVector<Value> operands;
  auto pass = [&](Value value) {
    assert(!isa<MemRefType>(value.getType()) && "pass its pointer instead");
    operands.push_back(toLLVM(outside, value));
    return castTo(
        inside, value.getType(),
        op.getBody()->addArgument(operands.back().getType(), op.getLoc()));
  };

  // The caller's stack memory that the body changes, and the body's copies.
  SmallVector<std::pair<Value, Value>> changed;
  for (Value value : captured) {
    auto buffer = dyn_cast<MemRefType>(value.getType());
    if (buffer && (buffer.getRank() > 1 || !buffer.getLayout().isIdentity()))
      return op.emitOpError("uses a buffer that is not flat: ") << buffer;
    auto isInside = [&](Operation *user) { return op->isAncestor(user); };
    Value own;
    if (matchPattern(value, m_Constant()) || livesInRegisters(value)) {
      own = inside.clone(*value.getDefiningOp())->getResult(0);
      if (buffer && !llvm::all_of(value.getUsers(), isInside)) {
        bool isWritten = llvm::any_of(value.getUsers(), [&](Operation *user) {
          return isInside(user) &&
                 mightHaveEffect<MemoryEffects::Write>(user, value);
        });
        storeWhole(inside, pass(loadWhole(outside, value)), own);
        if (isWritten)
          changed.emplace_back(value, own);
      }
    } else if (buffer) {
      MemRefDescriptor descriptor(toLLVM(outside, value));
      Value data = pass(descriptor.alignedPtr(outside, op.getLoc()));
      own = makeMemRef(inside, buffer, data,
                       inside.value(0, inside.getI64Type()), {}, {});
    } else {
      own = pass(value);
    }
    replaceAllUsesInRegionWith(value, own, op.getRegion());
  }

  inside.setInsertionPointToEnd(op.getBody());
  SmallVector<Value> results;
  SmallVector<Type> types, llvmTypes;
  for (auto [theirs, own] : changed) {
    Value whole = loadWhole(inside, own);
    types.push_back(whole.getType());
    llvmTypes.push_back(results.emplace_back(toLLVM(inside, whole)).getType());
  }
  Value packed = LLVM::PoisonOp::create(
      inside, LLVM::LLVMStructType::getLiteral(op.getContext(), llvmTypes));
  for (auto [i, result] : llvm::enumerate(results))
    packed = LLVM::InsertValueOp::create(inside, packed, result, i);
  LLVM::ReturnOp::create(inside, packed);

  inside.setInsertionPoint(caller);
  auto function = LLVM::LLVMFuncOp::create(
      inside, (caller.getName() + ".kernel" + Twine(distinct.size())).str(),
      LLVM::LLVMFunctionType::get(
          packed.getType(), llvm::to_vector(op.getBody()->getArgumentTypes())),
      LLVM::Linkage::Internal, /*dsoLocal=*/false, LLVM::CConv::Fast);
  function.getBody().takeBody(op.getRegion());
  auto call =
      LLVM::CallOp::create(outside, deduplicate(function, distinct), operands);
  call.setCConv(LLVM::CConv::Fast);
  for (auto [i, type] : llvm::enumerate(types)) {
    Value whole = LLVM::ExtractValueOp::create(outside, call.getResult(), i);
    storeWhole(outside, castTo(outside, type, whole), changed[i].first);
  }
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
        if (failed(outlineMicroKernel(op, caller, converter, distinct)))
          signalPassFailure();
      });
  }
};

} // namespace
} // namespace attn::cpu
