#include "CPU/Lowering/BF16.h"
#include "CPU/Passes.h"
#include "Codegen/DoubleMath.h"
#include "Codegen/Math.h"
#include "Kernel/KernelOps.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/Vector/Transforms/VectorRewritePatterns.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

using namespace mlir;

namespace attn::cpu {

#define GEN_PASS_DEF_EXPANDMATH
#include "CPU/Passes.h.inc"

namespace {

/// Only softmax emits exp2, and never of a positive number. That saves half of
/// the work of upstream's exp. The relative error is under 2.5e-7, 0 gives
/// exactly 1, and whatever would be denormal gives exactly 0.
LogicalResult expandExp2(math::Exp2Op op, PatternRewriter &rewriter) {
  Emitter b(op.getLoc(), rewriter);
  Type floats = op.getType(), integers = withElement(floats, b.getI32Type());

  // Taking in a constant factor shortens the chain, whose latency is the cost.
  Expr x = b(op.getOperand());
  double factor = 1;
  APFloat constant(0.0F);
  if (auto product = op.getOperand().getDefiningOp<arith::MulFOp>();
      product && matchConstant(product.getRhs(), constant) &&
      !constant.isNegative()) {
    x = b(product.getLhs());
    factor = constant.convertToFloat();
  }
  x = select(x < -127 / factor, -127 / factor, x);
  // Adding this rounds to a whole number, and leaves it biased in the low bits.
  constexpr double shifter = 0x1.8p23 + 127;
  Expr shifted = fma(x, factor, shifter);
  Expr fraction = fma(x, factor, shifter - shifted);
  Expr bits = b.make<arith::BitcastOp>(integers, shifted);
  bits = b.make<arith::ShLIOp>(bits, b.value(23, integers));
  Expr scale = b.make<arith::BitcastOp>(floats, bits);

  // A minimax fit of (2^f - 1) / f for f from -0.5 to 0.5.
  Expr slope = polynomial(fraction, {0.00132647273, 0.00967151299, 0.0555073358,
                                     0.240222424, 0.693147004});
  rewriter.replaceOp(op, fma(slope, fraction * scale, scale).getValue());
  return success();
}

/// A minimax rational fit with a relative error under 3.5e-7, in two thirds of
/// the work of upstream's.
LogicalResult expandTanh(math::TanhOp op, PatternRewriter &rewriter) {
  if (!getElementTypeOrSelf(op.getType()).isF32())
    return failure();
  Emitter b(op.getLoc(), rewriter);
  // Where the fit first gives exactly 1.
  constexpr double limit = 8.079929;
  Expr x = b(op.getOperand());
  x = select(x < -limit, -limit, x);
  x = select(x > limit, limit, x);
  Expr square = x * x;
  Expr above = x * polynomial(square, {1.4711393e-08, 2.15552809e-05,
                                       0.00355208339, 0.134283528, 1});
  Expr below = polynomial(
      square, {8.32127569e-07, 0.00033786631, 0.026091123, 0.467616796, 1});
  rewriter.replaceOp(op, (above / below).getValue());
  return success();
}

/// Only running maxima use maxnumf, and they may keep or drop a NaN. A compare
/// and select is one instruction on x86, where maxnumf is three.
LogicalResult expandMaxNum(arith::MaxNumFOp op, PatternRewriter &rewriter) {
  auto isLink = [](Operation *x) {
    return isa_and_nonnull<arith::MaxNumFOp>(x) && x->hasOneUse() &&
           isa<arith::MaxNumFOp>(*x->user_begin()) &&
           x->use_begin()->getOperandNumber() == 1;
  };
  if (isLink(op))
    return failure();
  Emitter b(op.getLoc(), rewriter);
  auto larger = [](const Expr &x, const Expr &y) {
    return select(x > y, x, y);
  };
  // In an unrolled loop, only the last step should wait for the trip before.
  Expr fresh = b(op.getLhs());
  Value running = op.getRhs();
  while (isLink(running.getDefiningOp())) {
    Operation *link = running.getDefiningOp();
    fresh = larger(fresh, b(link->getOperand(0)));
    running = link->getOperand(1);
  }
  rewriter.replaceOp(op, larger(fresh, b(running)).getValue());
  return success();
}

/// Without AVX-512, x86 would convert i64 lane by lane. Halves convert as
/// vectors, and give the same result for whatever fits in 32 bits.
LogicalResult expandConversion(arith::SIToFPOp op, PatternRewriter &rewriter) {
  auto type = dyn_cast<VectorType>(op.getType());
  Value whole = op.getIn();
  if (!type || !type.getElementType().isF32() ||
      !getElementTypeOrSelf(whole).isInteger(64))
    return failure();
  Emitter b(op.getLoc(), rewriter);
  Type halves = type.clone(b.getI32Type());
  auto toFloat = [&](const Expr &x) {
    return b.make<arith::SIToFPOp>(type, x);
  };
  Expr low = b.make<arith::TruncIOp>(halves, whole);
  Expr high = b.make<arith::TruncIOp>(
      halves, b.make<arith::ShRUIOp>(whole, b.value(32, whole.getType())));
  Expr borrow = b.make<arith::ShRSIOp>(low, b.value(31, halves));
  Expr upper = toFloat(high) - toFloat(borrow);
  rewriter.replaceOpWithNewOp<math::FmaOp>(
      op, upper.getValue(), b.value(0x1p32, type), toFloat(low).getValue());
  return success();
}

/// No processor divides vectors of integers, but f64 does it exactly for those
/// that fit in 31 bits, as indices nearly always do.
void addQuickDivision(Operation *op) {
  if (!isa<arith::DivUIOp, arith::RemUIOp, arith::FloorDivSIOp>(op))
    return;
  auto type = dyn_cast<VectorType>(op->getResult(0).getType());
  Value divisor = op->getOperand(1);
  if (auto splat = divisor.getDefiningOp<vector::BroadcastOp>())
    divisor = splat.getSource();
  APInt constant;
  if (!type || (matchPattern(divisor, m_ConstantInt(&constant)) &&
                constant.isPowerOf2()))
    return;

  Emitter b(op->getLoc(), op);
  Type wide = type.clone(b.getI64Type()), narrow = type.clone(b.getI32Type()),
       reals = type.clone(b.getF64Type());
  Expr x = b.indexCast(b(op->getOperand(0)), wide),
       y = b.indexCast(b(op->getOperand(1)), wide);
  constexpr int64_t limit = int64_t{1} << 30;
  Expr shifted =
      isa<arith::FloorDivSIOp>(op) ? (x + limit) | (y + limit) : x | y;
  Value excess = vector::ReductionOp::create(b, vector::CombiningKind::OR,
                                             (shifted & -2 * limit).getValue());
  auto branch = scf::IfOp::create(b, type, equal(b(excess), 0).getValue(),
                                  /*withElseRegion=*/true);
  op->replaceAllUsesWith(branch);
  b.setInsertionPointToStart(branch.elseBlock());
  op->moveBefore(scf::YieldOp::create(b, op->getResults()));

  b.setInsertionPointToStart(branch.thenBlock());
  x = b.make<arith::TruncIOp>(narrow, x);
  y = b.make<arith::TruncIOp>(narrow, y);
  Expr ratio =
      b.make<arith::SIToFPOp>(reals, x) / b.make<arith::SIToFPOp>(reals, y);
  Expr result = b.make<arith::FPToSIOp>(narrow, b.make<math::FloorOp>(ratio));
  if (isa<arith::RemUIOp>(op))
    result = x - result * y;
  scf::YieldOp::create(
      b, b.indexCast(b.make<arith::ExtSIOp>(wide, result), type).getValue());
}

/// A function that computes in f64 has these in its hot loops, where libm
/// would take one lane at a time.
void expandInF64(Operation *op) {
  if (!isa<math::Exp2Op, math::ExpOp, math::LogOp, math::TanhOp, math::ErfOp>(
          op))
    return;
  Emitter b(op->getLoc(), op);
  Expr x = b(op->getOperand(0));
  Expr result = isa<math::Exp2Op>(op)   ? emitExp(x * std::numbers::ln2)
                : isa<math::ExpOp>(op)  ? emitExp(x)
                : isa<math::LogOp>(op)  ? emitLog(x)
                : isa<math::TanhOp>(op) ? emitTanh(x)
                                        : emitErf(x);
  op->getResult(0).replaceAllUsesWith(result.getValue());
  op->erase();
}

struct ExpandMathPass : impl::ExpandMathBase<ExpandMathPass> {
  void runOnOperation() override {
    getOperation().walk(splitCast);
    getOperation().walk(addQuickDivision);
    expandBF16(getOperation());
    if (kernel::getRealType(getOperation()).isF64())
      getOperation().walk(expandInF64);
    RewritePatternSet patterns(&getContext());
    patterns.add(expandExp2)
        .add(expandTanh)
        .add(expandPower)
        .add(expandMaxNum)
        .add(expandConversion);
    // Upstream's sin and cos lose too much at the angles of long sequences.
    populateMathPolynomialApproximationPatterns(patterns, [](StringRef name) {
      return llvm::is_contained({"math.exp", "math.log", "math.erf"}, name);
    });
    vector::populateVectorInsertExtractStridedSliceTransforms(patterns);
    arith::populateCeilFloorDivExpandOpsPatterns(patterns);
    arith::populateExpandBFloat16Patterns(patterns);
    walkAndApplyPatterns(getOperation(), std::move(patterns));
  }
};

} // namespace
} // namespace attn::cpu
