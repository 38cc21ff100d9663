#include "Analysis/Contraction.h"

using namespace mlir;

namespace attn::graph {

std::optional<Contraction> Contraction::of(Value value) {
  Contraction contraction;
  contraction.result = value;
  IndexSpace &space = contraction.space;
  if (auto einsum = value.getDefiningOp<EinsumOp>()) {
    contraction.operands = einsum.getInputs();
    space = einsum.getIndexSpace();
  } else if (auto reduce = value.getDefiningOp<ReduceOp>()) {
    contraction.operands = {reduce.getInput()};
    contraction.kind = reduce.getKind();
    space.operands.emplace_back();
    for (auto [axis, size] : llvm::enumerate(shapeOf(reduce.getInput()))) {
      space.labels.push_back({reduce.getLabels()[axis], size});
      space.operands[0].push_back({static_cast<unsigned>(axis)});
    }
    space.result = dropAxes(space.operands[0], reduce.getAxes());
  }
  contraction.summed = space.getSummedLabels();
  if (contraction.summed.empty() && !value.getDefiningOp<ReduceOp>())
    return std::nullopt;
  return contraction;
}

bool Contraction::isIn(unsigned label, unsigned operand) const {
  return llvm::is_contained(labelsIn(space.operands[operand]), label);
}

SmallVector<unsigned> Contraction::getOwnLabels(unsigned operand) const {
  assert(isPair() && "only an operand of two has labels of its own");
  return llvm::filter_to_vector(labelsIn(space.result), [&](unsigned label) {
    return isIn(label, operand) && !isIn(label, 1 - operand);
  });
}

std::optional<bool> Contraction::getVirtualHint() const {
  Operation *op = result.getDefiningOp();
  if (op->hasAttr(storedHint))
    return false;
  return op->hasAttr(virtualHint) ? std::optional(isPair()) : std::nullopt;
}

std::optional<IndexSpace> getIndexSpace(Operation *op) {
  if (auto einsum = dyn_cast<EinsumOp>(op))
    return einsum.getIndexSpace();
  if (auto rearrange = dyn_cast<RearrangeOp>(op))
    return rearrange.getIndexSpace();
  return std::nullopt;
}

bool isPermutation(ExtractOp read) {
  Operation *map = read->getParentOp();
  ArrayRef<SizeExpr> shape = shapeOf(map->getResult(0));
  llvm::SmallDenseSet<Value> seen;
  for (auto [subscript, size] :
       llvm::zip(read.getSubscripts(), shapeOf(read.getTensor()))) {
    auto index = dyn_cast<BlockArgument>(subscript);
    if (!index || !seen.insert(index).second ||
        size != shape[index.getArgNumber()])
      return false;
  }
  return seen.size() == shape.size();
}

SmallVector<Value> getElementwiseSources(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  if (isa_and_nonnull<MaskOp, DropoutOp, StopGradientOp>(op))
    return {op->getOperand(0)};
  if (auto softmax = dyn_cast_if_present<SoftmaxOp>(op))
    if (softmax.isWeights(tensor))
      return {op->getOperand(cast<OpResult>(tensor).getResultNumber())};
  if (auto rearrange = dyn_cast_if_present<RearrangeOp>(op))
    return {rearrange.getInput()};
  SmallVector<Value> operands;
  if (auto map = dyn_cast_if_present<MapOp>(op))
    for (auto read : map.getBody().getOps<ExtractOp>())
      if (isPermutation(read))
        operands.push_back(read.getTensor());
  return operands;
}

} // namespace attn::graph
