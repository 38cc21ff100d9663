#include "Codegen/DoubleMath.h"
#include "Codegen/Math.h"
#include "GPU/Passes.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

#include <numbers>

using namespace mlir;

namespace attn::gpu {

#define GEN_PASS_DEF_EXPANDMATH
#include "GPU/Passes.h.inc"

namespace {

using std::numbers::ln2;
using std::numbers::log2e;

Expr callIntrinsic(StringRef name, const Expr &x) {
  Emitter &b = *x.getEmitter();
  return b(LLVM::CallIntrinsicOp::create(b, x.getType(), b.getStringAttr(name),
                                         x.getValue())
               .getResult(0));
}

Expr exp2(const Expr &x) {
  return callIntrinsic("llvm.nvvm.ex2.approx.ftz.f32", x);
}

Expr reciprocal(const Expr &x) {
  return callIntrinsic("llvm.nvvm.rcp.approx.ftz.f", x);
}

/// Within 2e-7, and near zero also relatively.
Expr tanh(const Expr &x) {
  Expr size = x.getEmitter()->make<math::AbsFOp>(x);
  Expr far = fma(reciprocal(exp2(size * (2 * log2e)) + 1.0), -2.0, 1.0);
  // Near zero that cancels, but Taylor's series is short.
  Expr near = x * polynomial(x * x, {-1382.0 / 155925, 62.0 / 2835, -17.0 / 315,
                                     2.0 / 15, -1.0 / 3, 1});
  return select(size < 0.4, near, copySign(far, x));
}

bool mayApproximate(Operation *op) {
  return arith::bitEnumContainsAll(
      cast<arith::ArithFastMathInterface>(op).getFastMathFlagsAttr().getValue(),
      arith::FastMathFlags::afn);
}

/// These two give null for an op that is left to upstream's patterns or LLVM.
Expr expandInF32(Operation *op, const Expr &x, const Expr &y) {
  if (isa<math::Exp2Op>(op))
    return exp2(x);
  // Rounding the product does as much harm as having rounded x.
  if (isa<math::ExpOp>(op))
    return exp2(x * log2e);
  if (!mayApproximate(op))
    return isa<math::TanhOp>(op) ? tanh(x) : Expr();
  if (isa<math::LogOp>(op))
    return callIntrinsic("llvm.nvvm.lg2.approx.ftz.f", x) * ln2;
  if (isa<math::RsqrtOp>(op))
    return callIntrinsic("llvm.nvvm.rsqrt.approx.ftz.f", x);
  return isa<arith::DivFOp>(op) ? x * reciprocal(y) : Expr();
}

Expr expandInF64(Operation *op, const Expr &x) {
  if (isa<math::Exp2Op>(op))
    return emitExp(x * ln2);
  if (isa<math::ExpOp>(op))
    return emitExp(x);
  if (isa<math::LogOp>(op))
    return emitLog(x);
  return isa<math::TanhOp>(op) ? emitTanh(x) : Expr();
}

void expandFunction(Operation *op) {
  if (!isa<math::ExpOp, math::Exp2Op, math::LogOp, math::TanhOp, math::RsqrtOp,
           math::SinOp, math::CosOp, math::PowFOp, arith::DivFOp>(op))
    return;
  Emitter b(op->getLoc(), op);
  Expr x = b(op->getOperands().front()), y = b(op->getOperands().back());
  Expr result;
  if (isa<math::SinOp>(op))
    result = emitSin(x);
  else if (isa<math::CosOp>(op))
    result = emitCos(x);
  else if (isa<math::PowFOp>(op))
    result = emitPow(x, y);
  else if (x.getType().isF32())
    result = expandInF32(op, x, y);
  else if (x.getType().isF64())
    result = expandInF64(op, x);
  if (result.isNull())
    return;
  op->getResult(0).replaceAllUsesWith(result.getValue());
  op->erase();
}

/// floor(x / d) is ~(~x / d) for a negative x, and LLVM turns an unsigned
/// division by a constant into a product.
LogicalResult expandFloorDivision(arith::FloorDivSIOp op,
                                  PatternRewriter &rewriter) {
  APInt divisor;
  if (!matchPattern(op.getRhs(), m_ConstantInt(&divisor)) ||
      !divisor.isStrictlyPositive())
    return failure();
  Emitter b(op.getLoc(), rewriter);
  auto shift = [&](unsigned bits) -> Value {
    return arith::ShRSIOp::create(b, op.getLhs(), b.value(bits, op.getType()));
  };
  if (divisor.isPowerOf2()) {
    rewriter.replaceOp(op, shift(divisor.logBase2()));
    return success();
  }
  Value sign = shift(divisor.getBitWidth() - 1);
  Expr quotient = (b(op.getLhs()) ^ b(sign)) / b(op.getRhs());
  rewriter.replaceOpWithNewOp<arith::XOrIOp>(op, quotient.getValue(), sign);
  return success();
}

struct ExpandGPUMathPass : impl::ExpandMathBase<ExpandGPUMathPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    function.walk(splitCast);
    RewritePatternSet powers(&getContext());
    walkAndApplyPatterns(function, std::move(powers.add(expandPower)));
    function.walk(
        [](mlir::gpu::LaunchOp launch) { launch.walk(expandFunction); });

    RewritePatternSet patterns(&getContext());
    patterns.add(expandFloorDivision, /*benefit=*/2);
    arith::populateCeilFloorDivExpandOpsPatterns(patterns);
    // lg2 is too coarse near 1.
    populateMathPolynomialApproximationPatterns(patterns, [](StringRef name) {
      return name == "math.log" || name == "math.erf";
    });
    walkAndApplyPatterns(function, std::move(patterns));
  }
};

} // namespace
} // namespace attn::gpu
