#include "Codegen/Math.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace attn {

Type withElement(Type type, Type element) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.clone(element) : element;
}

bool matchConstant(Value value, APFloat &constant) {
  if (auto splat = value.getDefiningOp<vector::BroadcastOp>())
    value = splat.getSource();
  return matchPattern(value, m_ConstantFloat(&constant));
}

Expr fma(const Expr &x, const Expr &y, const Expr &z) {
  Emitter &b = *x.getEmitter();
  return b.make<math::FmaOp>(x, b.value(y, x.getType()),
                             b.value(z, x.getType()));
}

Expr polynomial(const Expr &x, ArrayRef<double> coefficients) {
  Expr sum = coefficients.front();
  for (double coefficient : coefficients.drop_front())
    sum = fma(x, sum, coefficient);
  return sum;
}

LogicalResult expandPower(math::PowFOp op, PatternRewriter &rewriter) {
  // The rounding error grows with the exponent.
  constexpr double largest = 16;
  APFloat constant(0.0F);
  if (!matchConstant(op.getRhs(), constant) || !constant.isInteger() ||
      constant.convertToDouble() < 2 || constant.convertToDouble() > largest)
    return failure();
  auto exponent = static_cast<unsigned>(constant.convertToDouble());
  Emitter b(op.getLoc(), rewriter);
  Expr base = b(op.getLhs()), power = base;
  for (unsigned bit = std::bit_floor(exponent) / 2; bit != 0; bit /= 2) {
    power = power * power;
    if (exponent & bit)
      power = power * base;
  }
  rewriter.replaceOp(op, power.getValue());
  return success();
}

void splitCast(Operation *op) {
  if (!isa<arith::SIToFPOp, arith::UIToFPOp, arith::ExtFOp, arith::TruncFOp>(
          op))
    return;
  Value in = op->getOperand(0), out = op->getResult(0);
  Type from = getElementTypeOrSelf(in), to = getElementTypeOrSelf(out);
  if (from.isF32() || to.isF32() || !(from.isBF16() || to.isBF16()))
    return;
  Emitter b(op->getLoc(), op);
  Type middle = withElement(out.getType(), b.getF32Type());
  if (from.isBF16()) {
    op->setOperand(0, arith::ExtFOp::create(b, middle, in));
    return;
  }
  Value wide = b.repeat(op, in, middle);
  out.replaceAllUsesWith(arith::TruncFOp::create(b, out.getType(), wide));
  op->erase();
}

} // namespace attn
