#include "Codegen/Rounding.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace attn {

Value lookThroughRounding(Value value) {
  auto sum = value.getDefiningOp<arith::AddFOp>();
  return sum && sum.getLhs().getDefiningOp<arith::MulFOp>() &&
                 matchPattern(sum.getRhs(), m_PosZeroFloat())
             ? sum.getLhs()
             : value;
}

bool usesOrderedDot(const kernel::AxisInfo &axes, Value value) {
  return axes.anyBehind(value, [](Value part) {
    auto dot = part.getDefiningOp<kernel::DotOp>();
    return dot && dot.getOrdered();
  });
}

static SmallVector<Value, 2> getCompared(Operation &op) {
  if (isa<arith::CmpFOp>(op))
    return op.getOperands();
  if (auto sum = dyn_cast<kernel::AccumulateOp>(op)) {
    bool keepsMax =
        llvm::any_of(sum.getMax().getUsers(), llvm::IsaPred<kernel::StoreOp>);
    if (keepsMax || sum.getCombiner() == kernel::Combiner::Max)
      return {sum.getTerm()};
  }
  if (auto scan = dyn_cast<kernel::ScanOp>(op);
      scan && scan.getCombiner() == kernel::Combiner::Max)
    return {scan.getTerm()};
  return {};
}

/// Adds the pointwise code behind `parts`.
static void addSources(SetVector<Value> &parts) {
  for (size_t i = 0; i < parts.size(); ++i)
    if (Operation *op = parts[i].getDefiningOp();
        op && !isa<kernel::LoadOp, kernel::VariationOpInterface>(op))
      parts.insert_range(op->getOperands());
}

SetVector<Value> findRepeatable(const kernel::AxisInfo &axes) {
  SetVector<Value> parts;
  bool hasSums = !axes.getSums().empty();
  for (Operation &op : axes.getBody()) {
    if (auto dot = dyn_cast<kernel::DotOp>(op); dot && dot.getOrdered())
      parts.insert_range(dot->getOperands().take_front(2));
    if (auto store = dyn_cast<kernel::StoreOp>(op);
        store && !hasSums && usesOrderedDot(axes, store.getValue()))
      parts.insert(store.getValue());
    // What needs a dot in free order is made only once.
    for (Value compared : getCompared(op))
      if (!axes.uses<kernel::DotOp>(compared) || usesOrderedDot(axes, compared))
        parts.insert(compared);
  }
  addSources(parts);
  return parts;
}

static void roundProducts(ArrayRef<Value> parts) {
  for (Value part : parts) {
    // A small power becomes a product.
    Operation *product = part.getDefiningOp();
    if (!isa_and_nonnull<arith::MulFOp, math::PowFOp>(product))
      continue;
    Emitter after(product->getLoc(), product->getNextNode());
    Value sum = rounded(after(part)).getValue();
    part.replaceUsesWithIf(sum, [&](OpOperand &use) {
      return use.getOwner() != sum.getDefiningOp() &&
             !isa<arith::DivFOp, math::Exp2Op>(use.getOwner());
    });
  }
}

void roundRepeatableProducts(Operation *function) {
  bool hasOrderedDots = false;
  function->walk(
      [&](kernel::DotOp dot) { hasOrderedDots |= dot.getOrdered(); });
  SmallVector<Operation *> kernels = kernel::getKernels(function);
  DenseSet<Value> repeatableMemory;
  for (Operation *kernel : llvm::reverse(kernels)) {
    kernel::AxisInfo axes(kernel);
    SetVector<Value> parts = findRepeatable(axes);
    for (kernel::StoreOp store : axes.getOps<kernel::StoreOp>())
      if (repeatableMemory.contains(store.getMemref()))
        parts.insert(store.getValue());
    addSources(parts);
    for (Value part : parts)
      if (auto load = part.getDefiningOp<kernel::LoadOp>();
          load && hasOrderedDots)
        repeatableMemory.insert(load.getMemref());
    roundProducts(parts.getArrayRef());
  }
}

} // namespace attn
