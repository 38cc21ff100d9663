#include "GPU/Emit/Thread.h"

#include "SIMT/SIMTOps.h"

using namespace mlir;

namespace attn::gpu {

Memory::Memory(Emitter &b, Value memref) {
  Type i64 = b.getI64Type();
  int64_t bytes = getElementTypeOrSelf(memref).getIntOrFloatBitWidth() / 8;
  auto inBytes = [&](OpFoldResult elements) {
    return b.indexCast(b.unfold(elements), i64) * bytes;
  };
  auto layout = memref::ExtractStridedMetadataOp::create(b, memref);
  start =
      b.indexCast(b.make<memref::ExtractAlignedPointerAsIndexOp>(memref), i64);
  start = start + inBytes(layout.getConstifiedMixedOffset());
  for (OpFoldResult stride : layout.getConstifiedMixedStrides())
    strides.push_back(inBytes(stride));
}

Expr Thread::bindClamped(const AxisGroup &group, const Expr &position) {
  bind(group, min(position, group.size - 1));
  // A task runs even with no features, and then there is none to clamp to.
  if (group.role == Role::Width || group.role == Role::Depth)
    for (Value axis : group.axes)
      limits.push_back({body.of(axis), group.size > 0});
  Expr isInside = position < group.size;
  actOnlyIf(isInside);
  return isInside;
}

Expr Thread::getAddress(const Access &access) {
  Memory memory(b, access.memref);
  Expr address = memory.start;
  // What changes least comes first, so that elements can share it.
  for (bool uniform : {true, false})
    for (auto [index, stride] : llvm::zip(access.indices, memory.strides))
      if (body.isUniform(index) == uniform)
        address =
            address + b.indexCast((*this)[index], stride.getType()) * stride;
  return address;
}

Expr Thread::getGuard(const Access &access) {
  Expr guard = access.guard ? (*this)[access.guard] : true;
  for (const Limit &limit : limits)
    if (body.of(access.indices) & limit.axes)
      guard = guard & limit.holds;
  return access.stored ? guard & isActive : guard;
}

/// 64-bit arithmetic takes twice the instructions, and far more to divide or
/// to convert. Gives whether it could be avoided.
bool Thread::performNarrow(Operation *op) {
  auto isNarrow = [&](Value value) { return body.isNarrow(value); };
  bool wraps = isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op);
  if (!wraps && !isa<arith::CmpIOp, arith::SIToFPOp, arith::MinSIOp,
                     arith::MaxSIOp, arith::FloorDivSIOp, math::AbsIOp>(op))
    return false;
  Value result = op->getResult(0);
  if (!isWide(op->getOperand(0)) || (isWide(result) && !isNarrow(result)) ||
      (!wraps && !llvm::all_of(op->getOperands(), isNarrow)))
    return false;

  Type i32 = b.getI32Type();
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
    return b.indexCast((*this)[operand], i32).getValue();
  });
  Value narrow = b.repeat(op, operands, isWide(result) ? i32 : Type());
  assume(result, b.indexCast(b(narrow), result.getType()));
  return true;
}

void Thread::perform(Operation *op) {
  if (auto check = dyn_cast<kernel::CheckOp>(op)) {
    Expr failed = (*this)[check.getFailed()];
    kernel::CheckOp::create(b, (failed & isActive).getValue(),
                            check.getMessageAttr());
    return;
  }
  Access access(op);
  if (!access.memref) {
    if (!performNarrow(op))
      Evaluator::perform(op);
    return;
  }
  Value stored = access.stored ? (*this)[access.stored].getValue() : Value();
  Value address = getAddress(access).getValue();
  Expr holds = getGuard(access);
  Value guard = holds.is(true) ? Value() : b.value(holds);
  if (stored)
    simt::StoreOp::create(b, stored, address, guard, isInRuns(access),
                          isInRows(access), access.adds);
  else
    assume(op->getResult(0),
           b(simt::LoadOp::create(b, op->getResult(0).getType(), address, guard,
                                  isInRuns(access), isInRows(access))));
}

} // namespace attn::gpu
