#include "Graph/Exclusion.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace attn::graph {

/// Whether `op` is `if present(%x[i]) then %x[i] else ...`.
static bool choosesWhatIsPresent(Operation &op) {
  auto choice = dyn_cast<arith::SelectOp>(op);
  auto test =
      choice ? choice.getCondition().getDefiningOp<PresentOp>() : nullptr;
  if (!test)
    return false;
  auto tested = test.getOperand().getDefiningOp<ExtractOp>();
  auto chosen = choice.getTrueValue().getDefiningOp<ExtractOp>();
  return tested && chosen &&
         llvm::equal(tested->getOperands(), chosen->getOperands());
}

static bool mayYieldExcluded(Region &expression,
                             function_ref<bool(Value)> readMayBe) {
  DenseSet<Value> excludable;
  auto isExcludable = [&](Value value) {
    return isa<TensorType>(value.getType()) ? readMayBe(value)
                                            : excludable.contains(value);
  };
  for (Operation &op : expression.getOps()) {
    if (isa<PresentOp>(op) ||
        llvm::none_of(
            op.getOperands().drop_front(choosesWhatIsPresent(op) ? 2 : 0),
            isExcludable))
      continue;
    if (isa<YieldOp>(op))
      return true;
    excludable.insert(op.getResult(0));
  }
  return false;
}

bool mayBeExcluded(OpResult tensor, function_ref<bool(Value)> readMayBe) {
  Operation *op = tensor.getOwner();
  if (auto softmax = dyn_cast<SoftmaxOp>(op))
    return softmax.isWeights(tensor);
  auto einsum = dyn_cast<EinsumOp>(op);
  if (isa<ReduceOp, ScanOp, UpdateOp, ScatterOp>(op) ||
      (einsum && !einsum.getIndexSpace().getSummedLabels().empty()))
    return false;
  auto mask = dyn_cast<MaskOp>(op);
  auto pad = dyn_cast<PadOp>(op);
  return isa<CallOp>(op) || (mask && mask.excludes()) ||
         (pad && pad.excludes()) ||
         llvm::any_of(op->getOperands(), readMayBe) ||
         llvm::any_of(op->getRegions(), [&](Region &expression) {
           return mayYieldExcluded(expression, readMayBe);
         });
}

} // namespace attn::graph
