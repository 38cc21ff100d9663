#include "Fusion/KernelBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace attn::fusion {

static SmallVector<Value, 2> getCompared(Operation &op) {
  if (isa<arith::CmpFOp>(op))
    return op.getOperands();
  if (auto sum = dyn_cast<kernel::AccumulateOp>(op);
      sum && sum.getCombiner() == Combiner::Max)
    return {sum.getTerm()};
  if (auto scan = dyn_cast<kernel::ScanOp>(op);
      scan && scan.getCombiner() == Combiner::Max)
    return {scan.getTerm()};
  return {};
}

void KernelBuilder::roundComparedProducts() {
  SetVector<Value> parts;
  for (Operation &op : axes.getBody())
    for (Value compared : getCompared(op))
      if (!axes.uses<kernel::DotOp>(compared))
        parts.insert(compared);
  for (size_t i = 0; i < parts.size(); ++i)
    if (Operation *op = parts[i].getDefiningOp();
        op && !isa<kernel::LoadOp, kernel::AccumulateOp, kernel::ScanOp>(op))
      parts.insert_range(op->getOperands());

  for (Value part : parts) {
    auto product = part.getDefiningOp<arith::MulFOp>();
    if (!product)
      continue;
    // Fused or not, adding zero just rounds the product. It also loses the sign
    // of a zero, which only a quotient would show.
    Emitter after(product.getLoc(), product->getNextNode());
    Value rounded = (after(part) + 0.0).getValue();
    part.replaceUsesWithIf(rounded, [&](OpOperand &use) {
      return use.getOwner() != rounded.getDefiningOp() &&
             !isa<arith::DivFOp>(use.getOwner());
    });
  }
}

} // namespace attn::fusion
