#include "GPU/Emit/Launch.h"

#include "GPU/Passes.h"
#include "Kernel/KernelOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using mlir::gpu::LaunchOp;

namespace attn::gpu {

Launch::Launch(Emitter &b, const Expr &blocks, int64_t threads,
               int64_t residents)
    : b(b), threads(threads) {
  Value grid = b.indexCast(blocks, b.getIndexType()).getValue();
  Value one = b.value(1);
  auto launch = LaunchOp::create(b, grid, one, one, b.value(threads), one, one);
  op = launch;
  if (residents > 0)
    op->setAttr(minBlocksName,
                b.getI32IntegerAttr(static_cast<int32_t>(residents)));
  b.setInsertionPointToStart(&launch.getBody().front());
  thread = threadNumber(b);
  block = b.indexCast(b(launch.getBlockIds().x), b.getI32Type());
  this->blocks = b.indexCast(b(grid), b.getI32Type());
  sharedStart = sharedMemoryStart(b);
}

Expr Launch::reserve(int64_t bytes, int64_t alignment) {
  int64_t offset = llvm::divideCeilSigned(sharedBytes, alignment) * alignment;
  sharedBytes = offset + bytes;
  return sharedStart + offset;
}

Expr Launch::getGlobalThread() const {
  return b.indexCast(block, b.getIndexType()) * threads +
         b.indexCast(thread, b.getIndexType());
}

/// Divides by a number that the host knows, with a multiplier that it finds.
static Expr divide(Emitter &b, Emitter &host, const Expr &dividend,
                   Value divisor) {
  constexpr int64_t limit = int64_t{1} << 31;
  Type type = divisor.getType(), i32 = b.getI32Type(), i64 = b.getI64Type();
  Expr by = min(max(host.indexCast(host(divisor), i64), 1), limit);
  Expr shift = 95 - host.make<math::CountLeadingZerosOp>((by - 1).getValue());
  Value one = host.value(1, i64);
  Expr multiplier = host.indexCast(
      ceilDiv(host.make<arith::ShLIOp>(one, shift.getValue()), by), i32);
  auto widen = [&](const Expr &x) {
    return b(arith::ExtUIOp::create(b, i64, x.getValue()));
  };
  Expr product = widen(b.indexCast(dividend, i32));
  product = product * widen(multiplier);
  Expr quotient = b.indexCast(
      b.make<arith::ShRUIOp>(product.getValue(), shift.getValue()), type);
  if (type == i32)
    return quotient;

  auto branch = scf::IfOp::create(
      b, (dividend < limit).getValue(),
      [&](OpBuilder &inside, Location loc) {
        scf::YieldOp::create(inside, loc, quotient.getValue());
      },
      [&](OpBuilder &inside, Location loc) {
        scf::YieldOp::create(
            inside, loc,
            arith::DivSIOp::create(inside, loc, dividend.getValue(), divisor)
                .getResult());
      });
  return b(branch.getResult(0));
}

/// A kernel reads its parameters for free, with no registers or instructions.
static void moveToHost(LaunchOp launch) {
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

Launch::~Launch() {
  auto launch = cast<LaunchOp>(op);
  mlir::gpu::TerminatorOp::create(b);
  b.setInsertionPoint(launch);
  launch.getDynamicSharedMemorySizeMutable().assign(
      b.value(sharedBytes, b.getI32Type()));
  moveToHost(launch);
  b.setInsertionPointAfter(launch);
}

} // namespace attn::gpu
