#include "CPU/Panels/NarrowIndices.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace attn::cpu {

/// Narrow values are less than this in magnitude.
static constexpr int64_t limit = int64_t{1} << 30;

static bool isSigned(arith::CmpIOp op) {
  return op.getPredicate() <= arith::CmpIPredicate::sge;
}

NarrowIndices::NarrowIndices(const kernel::AxisInfo &axes)
    : axes(axes), b(axes.getKernel()->getLoc(), axes.getKernel()) {
  for (Operation *op : axes.getOps()) {
    auto comparison = dyn_cast<arith::CmpIOp>(op);
    if (!(comparison ? isSigned(comparison) : isa<arith::SIToFPOp>(op)) ||
        !axes.isMatrix(op->getResult(0)) || !isWide(op->getOperand(0)) ||
        !llvm::all_of(op->getOperands(),
                      [&](Value x) { return isIndexArithmetic(x); }))
      continue;
    b.setInsertionPoint(op);
    auto operands = llvm::map_to_vector(op->getOperands(), [&](Value x) {
      return axes.isUniform(x) ? clamped(x) : exactly(x);
    });
    copies.emplace_back(op->getResult(0), cloneOn(op, operands));
  }
}

/// Whether interval arithmetic can bound `value` without reading memory. A long
/// chain is left wide, which bounds the recursion here.
bool NarrowIndices::isIndexArithmetic(Value value) const {
  constexpr int longest = 64;
  int length = 0;
  bool isKnown = true;
  axes.walkBack(value, [&](Value part) {
    if (axes.isUniform(part) || isa<BlockArgument>(part))
      return false;
    isKnown &=
        ++length <= longest &&
        isa<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::MinSIOp,
            arith::MaxSIOp, arith::DivUIOp, arith::RemUIOp, arith::FloorDivSIOp,
            arith::IndexCastOp, arith::SelectOp, arith::CmpIOp>(
            part.getDefiningOp());
    return isKnown;
  });
  return isKnown;
}

Value NarrowIndices::cloneOn(Operation *op, ValueRange operands) {
  return b.repeat(op, operands,
                  isWide(op->getResult(0)) ? b.getI32Type() : Type());
}

Value NarrowIndices::lowBits(Value value) {
  if (Value known = low.lookup(value))
    return known;
  Operation *op = axes.isMatrix(value) ? value.getDefiningOp() : nullptr;
  Value result;
  if (isa_and_nonnull<arith::IndexCastOp>(op) && isWide(op->getOperand(0)))
    result = lowBits(op->getOperand(0));
  else if (isa_and_nonnull<arith::AddIOp, arith::SubIOp, arith::MulIOp,
                           arith::SelectOp>(op))
    result = cloneOn(op, llvm::map_to_vector(op->getOperands(), [&](Value x) {
                       return isWide(x) ? lowBits(x) : x;
                     }));
  else if (isa_and_nonnull<arith::MinSIOp, arith::MaxSIOp>(op))
    result = cloneOn(op, llvm::map_to_vector(op->getOperands(), [&](Value x) {
                       return exactly(x);
                     }));
  else
    result = b.toI32(b(value)).getValue();
  return low[value] = result;
}

Value NarrowIndices::exactly(Value value) {
  Expr isSmall = (b(value) > -limit) & (b(value) < limit);
  fits = (fits ? b(fits) & isSmall : isSmall).getValue();
  return lowBits(value);
}

/// Compares with any narrow value as `uniform` does.
Value NarrowIndices::clamped(Value uniform) {
  return b.toI32(min(max(b(uniform), -limit), limit)).getValue();
}

} // namespace attn::cpu
