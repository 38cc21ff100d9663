// Finds the sums that are linear in a softmax's weights.

#include "Analysis/Analysis.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace attn::graph {

SmallVector<Value> getLinearOperands(Operation *op) {
  if (isa<RearrangeOp, DropoutOp, StopGradientOp>(op))
    return {op->getOperand(0)};
  SmallVector<Value> linear;
  auto map = dyn_cast<MapOp>(op);
  if (!map)
    return linear;
  SmallVector<Value> factors{getYielded(map.getBody()).front()};
  while (!factors.empty()) {
    Operation *inner = factors.pop_back_val().getDefiningOp();
    if (!inner || !inner->hasOneUse())
      continue;
    if (auto read = dyn_cast<ExtractOp>(inner)) {
      if (isPermutation(read) &&
          llvm::count_if(map.getBody().getOps<ExtractOp>(), [&](ExtractOp x) {
            return x.getTensor() == read.getTensor();
          }) == 1)
        linear.push_back(read.getTensor());
    } else if (isa<arith::MulFOp, arith::DivFOp>(inner)) {
      llvm::append_range(factors, inner->getOperands().take_front(
                                      isa<arith::MulFOp>(inner) ? 2 : 1));
    }
  }
  return linear;
}

std::optional<Weighting>
Analysis::findWeighting(const Contraction &contraction) const {
  if (!contraction.isPair())
    return std::nullopt;
  for (unsigned operand : {0, 1}) {
    Weighting found{operand, {}, {}};
    Value value = contraction.operands[operand];
    SmallVector<Value> others{contraction.operands[1 - operand]};
    while (value && value.getDefiningOp() &&
           !value.getDefiningOp<SoftmaxOp>()) {
      Operation *op = found.path.emplace_back(value.getDefiningOp());
      SmallVector<Value> linear = getLinearOperands(op);
      auto *next = llvm::find_if(linear, [&](Value x) { return isMatrix(x); });
      value = next == linear.end() ? Value() : *next;
      llvm::copy_if(getReadTensors(op), std::back_inserter(others),
                    [&](Value read) { return read != value; });
    }
    auto softmax = value ? value.getDefiningOp<SoftmaxOp>() : SoftmaxOp();
    if (!softmax || !softmax.isWeights(value))
      continue;
    auto needsSoftmax = [&](Value other) {
      return llvm::any_of(softmax.getResults(),
                          [&](Value x) { return dependsOn(other, x); });
    };
    if (llvm::any_of(others, needsSoftmax) ||
        llvm::any_of(llvm::drop_begin(others),
                     [&](Value factor) { return mayBeExcluded(factor); }))
      continue;
    found.weights = cast<OpResult>(value);
    return found;
  }
  return std::nullopt;
}

} // namespace attn::graph
