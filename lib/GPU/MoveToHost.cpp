#include "Codegen/Emitter.h"
#include "GPU/Passes.h"
#include "Kernel/KernelOps.h"

using namespace mlir;

namespace attn::gpu {

#define GEN_PASS_DEF_MOVETOHOST
#include "GPU/Passes.h.inc"

/// Divides by a number that the host knows, with a multiplier that it finds.
static Expr divide(Emitter &b, Emitter &host, const Expr &dividend,
                   Value divisor) {
  constexpr int64_t limit = int64_t{1} << 31;
  Type type = divisor.getType(), i32 = b.getI32Type(), i64 = b.getI64Type();
  Expr by = min(max(host.indexCast(host(divisor), i64), 1), limit);
  Expr shift = 95 - host.make<math::CountLeadingZerosOp>(by - 1);
  Value one = host.value(1, i64);
  Expr multiplier =
      host.indexCast(ceilDiv(host.make<arith::ShLIOp>(one, shift), by), i32);
  auto widen = [&](const Expr &x) {
    return b(arith::ExtUIOp::create(b, i64, x.getValue()));
  };
  Expr product = widen(b.indexCast(dividend, i32));
  product = product * widen(multiplier);
  Expr quotient = b.indexCast(b.make<arith::ShRUIOp>(product, shift), type);
  if (type == i32)
    return quotient;
  return b.choose(
      dividend < limit, [&] { return quotient; },
      [&] { return b.make<arith::DivSIOp>(dividend, divisor); });
}

static void moveToHost(mlir::gpu::LaunchOp launch) {
  Emitter host(launch.getLoc(), launch);
  auto isKnown = [&](Value value) {
    return !launch.getBody().isAncestor(value.getParentRegion());
  };
  auto isInteger = [](Type type) {
    return type.isIndex() ||
           (type.isInteger() && type.getIntOrFloatBitWidth() <= 64);
  };
  launch.getBody().walk([&](Operation *op) {
    bool isArithmetic = isa<arith::ArithDialect>(op->getDialect()) &&
                        llvm::all_of(op->getOperandTypes(), isInteger) &&
                        llvm::all_of(op->getResultTypes(), isInteger);
    bool isLayout = isa<kernel::TensorMapOp, memref::DimOp,
                        memref::ExtractStridedMetadataOp,
                        memref::ExtractAlignedPointerAsIndexOp>(op);
    if ((isArithmetic || isLayout) && isPure(op) &&
        llvm::all_of(op->getOperands(), isKnown))
      return op->moveBefore(launch);

    // These two never meet a negative number.
    if (!isa<arith::DivUIOp, arith::RemUIOp>(op) ||
        !isKnown(op->getOperand(1)) || getConstantIntValue(op->getOperand(1)))
      return;
    Emitter b(op->getLoc(), op);
    Expr dividend = b(op->getOperand(0)), divisor = b(op->getOperand(1));
    Expr result = divide(b, host, dividend, divisor.getValue());
    if (isa<arith::RemUIOp>(op))
      result = dividend - result * divisor;
    op->replaceAllUsesWith(ValueRange(result.getValue()));
    op->erase();
  });
}

namespace {

struct MoveToHostPass : impl::MoveToHostBase<MoveToHostPass> {
  void runOnOperation() override { getOperation().walk(moveToHost); }
};

} // namespace

} // namespace attn::gpu
