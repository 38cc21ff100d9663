#include "CPU/Passes.h"
#include "Codegen/Emitter.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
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
  Type floats = op.getType();
  Type integers = b.getI32Type();
  if (auto vector = dyn_cast<VectorType>(floats))
    integers = vector.clone(integers);
  auto fma = [&](const Expr &x, const Expr &y, double z) {
    return b.make<math::FmaOp>(b.value(x, floats), b.value(y, floats),
                               b.value(z, floats));
  };

  Expr x = b(op.getOperand());
  x = select(x < -127.0, -127.0, x);
  // Adding this rounds to a whole number, and leaves it biased in the low bits.
  constexpr double shifter = 0x1.8p23 + 127;
  Expr shifted = x + shifter;
  Expr fraction = x - (shifted - shifter);
  Expr bits = b.make<arith::BitcastOp>(integers, shifted.getValue());
  bits = b.make<arith::ShLIOp>(bits.getValue(), b.value(23, integers));

  Expr power = 0.00132647273;
  for (double coefficient :
       {0.00967151299, 0.0555073358, 0.240222424, 0.693147004, 1.0})
    power = fma(power, fraction, coefficient);
  Expr scale = b.make<arith::BitcastOp>(floats, bits.getValue());
  rewriter.replaceOp(op, (power * scale).getValue());
  return success();
}

/// Only running maxima use maxnumf, and they may keep or drop a NaN. A compare
/// and select is one instruction on x86, where maxnumf is three.
LogicalResult expandMaxNum(arith::MaxNumFOp op, PatternRewriter &rewriter) {
  Emitter b(op.getLoc(), rewriter);
  Expr x = b(op.getLhs()), y = b(op.getRhs());
  rewriter.replaceOp(op, select(x > y, x, y).getValue());
  return success();
}

struct ExpandMathPass : impl::ExpandMathBase<ExpandMathPass> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    patterns.add(expandExp2).add(expandMaxNum);
    // Upstream's sin and cos lose too much at the angles of long sequences.
    populateMathPolynomialApproximationPatterns(patterns, [](StringRef name) {
      return llvm::is_contained({"exp", "log", "tanh", "erf"}, name);
    });
    arith::populateCeilFloorDivExpandOpsPatterns(patterns);
    // LLVM would call helpers that not every system's runtime has.
    arith::populateExpandBFloat16Patterns(patterns);
    walkAndApplyPatterns(getOperation(), std::move(patterns));
  }
};

} // namespace
} // namespace attn::cpu
