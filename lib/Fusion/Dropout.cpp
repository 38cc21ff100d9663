#include "Fusion/Fuser.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

#include <fmt/format.h>

using namespace mlir;
using namespace attn::graph;

namespace attn::fusion {

void Fuser::checkRate(DropoutOp op) {
  if (!checkedRates.insert(op).second)
    return;
  emitKernel(Form::Loop, op, [&](Inliner &inliner) {
    Element rate = inliner.evaluate(op.getRate(), op, {});
    rate.absorb(inliner.evaluate(op.getSeed(), op, {}));
    rate.faults.push_back(
        {!((rate.value >= 0.0) & (rate.value <= 1.0)),
         fmt::format("{}: the rate of {} is not between 0 and 1",
                     describeLocation(op.getLoc()), nameOf(op))});
    inliner.kernel.noteFused(op);
    inliner.kernel.check(rate);
  });
}

Expr Inliner::dropoutFactor(DropoutOp op, ArrayRef<Index> indices) {
  fuser.checkRate(op);
  auto word = [&](uint32_t bits) {
    return b.constant(static_cast<int32_t>(bits), b.getI32Type());
  };
  auto shiftRight = [&](const Expr &x, int count) {
    return b.make<arith::ShRUIOp>(x, b.value(count, x.getType()));
  };
  auto fold = [&](const Expr &x, int count) {
    return b.make<arith::XOrIOp>(x, shiftRight(x, count));
  };
  auto mix = [&](const Expr &x) {
    return fold(fold(fold(x, 16) * word(0x21f0aaad), 15) * word(0x735a2d97),
                15);
  };

  Expr seed = evaluate(op.getSeed(), op, {}).value;
  Expr hash = mix(mix(b.toI32(seed)) + b.toI32(shiftRight(seed, 32)) +
                  mix(word(op.getStream().value_or(0))));
  for (auto [axis, index] : llvm::enumerate(indices))
    if (!llvm::is_contained(op.getSharedAxes(), static_cast<int64_t>(axis)))
      hash =
          mix(hash + (b.toI32(kernel.flatten(index)) + 1) * word(0x9e3779b9));
  Expr draw = toReal(b, shiftRight(hash, 8)) * 0x1p-24;
  Expr rate = evaluate(op.getRate(), op, {}).value;
  return attn::select(draw >= rate, 1.0 / (1.0 - rate), 0.0);
}

} // namespace attn::fusion
