// The halves of a training pair are compiled apart, so neither can see that the
// other makes a contraction too. A hint tells them.

#include "Autodiff/Modes.h"

using namespace mlir;
using namespace attn::graph;

namespace attn::autodiff {

/// The input that `tensor` mainly comes from, such as the tokens behind a
/// rotated projection, or null. Of several tensors, that is the one with most
/// axes.
static BlockArgument findMainInput(Value tensor,
                                   DenseMap<Value, BlockArgument> &known) {
  SmallVector<Value> path;
  while (tensor && tensor.getDefiningOp() && !known.contains(tensor)) {
    path.push_back(tensor);
    Value main;
    for (Value read : getReadTensors(tensor.getDefiningOp()))
      if (!main || std::pair(typeOf(read).getRank(), isFloat(read)) >
                       std::pair(typeOf(main).getRank(), isFloat(main)))
        main = read;
    tensor = main;
  }
  BlockArgument input =
      known.lookup_or(tensor, dyn_cast_if_present<BlockArgument>(tensor));
  for (Value step : path)
    known[step] = input;
  return input;
}

void orderRepeated(GraphOp graph, ArrayRef<Operation *> repeated) {
  DenseMap<Value, BlockArgument> known;
  for (Operation *op : repeated) {
    if (!isa<EinsumOp>(op) || op->getNumOperands() != 2 ||
        !Contraction::of(op->getResult(0)) || op->hasAttr(orderedHint))
      continue;
    // The backward graph may see only saved f32 copies of the operands, which
    // would not tell a GPU how finely the forward graph has multiplied them.
    SetVector<Attribute> inputs;
    for (Value operand : op->getOperands())
      if (BlockArgument input = findMainInput(operand, known))
        inputs.insert(graph.getInputNames()[input.getArgNumber()]);
    op->setDiscardableAttr(
        orderedHint, ArrayAttr::get(op->getContext(), inputs.getArrayRef()));
  }
}

} // namespace attn::autodiff
