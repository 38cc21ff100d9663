#include "Simplify/Passes.h"

#include "mlir/IR/Dominance.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/CSE.h"

#include <unordered_map>

using namespace mlir;

namespace attn::graph {

/// Upstream's hash leaves out regions, so it is the same for nearly all maps.
static size_t hashWithExpressions(Operation *op) {
  auto hashTensor = [](Value value) {
    return isa<TensorType>(value.getType()) ? hash_value(value)
                                            : llvm::hash_code{};
  };
  llvm::hash_code hash{};
  op->walk([&](Operation *part) {
    hash = llvm::hash_combine(hash, OperationEquivalence::computeHash(
                                        part, hashTensor,
                                        OperationEquivalence::ignoreHashValue,
                                        OperationEquivalence::IgnoreLocations));
  });
  return hash;
}

void askForStatistics(SoftmaxOp op) {
  if (op.getTotal())
    return;
  SmallVector<Type> types(op.getWeights().getTypes());
  Shape rows = dropAxes(shapeOf(op.getResult(0)).vec(), op.getAxes(0));
  types.append(3, getTensorType(op.getLoc(), Builder(op).getF32Type(), rows));
  SmallVector<std::string> names = getResultNames(op);
  std::string stem = names[0];
  if (!op.getLogSumExp())
    names.push_back(stem + ".lse");
  names.append({stem + ".max", stem + ".total"});

  OpBuilder builder(op);
  auto full = SoftmaxOp::create(
      builder, withNames(op.getLoc(), llvm::to_vector_of<StringRef>(names)),
      types, op.getInputs(), op.getLabelsAttr(), op.getInputAxesAttr());
  op->replaceAllUsesWith(full.getResults().take_front(op.getNumResults()));
  op.erase();
}

void simplify(GraphOp graph) {
  // Backwards, so that a whole dead chain goes in one pass.
  for (Operation &op :
       llvm::make_early_inc_range(llvm::reverse(graph.getBlock())))
    if (isOpTriviallyDead(&op))
      op.erase();

  IRRewriter rewriter(graph.getContext());
  std::unordered_map<size_t, SmallVector<Operation *, 1>> seen;
  for (Operation &op :
       llvm::make_early_inc_range(graph.getBlock().without_terminator())) {
    DominanceInfo dominance;
    eliminateCommonSubExpressions(rewriter, dominance, &op);
    // Each of these will get a stream of its own.
    if (auto dropout = dyn_cast<DropoutOp>(op); dropout && !dropout.getStream())
      continue;
    // This compares regions and the tensors that they capture.
    SmallVector<Operation *, 1> &alike = seen[hashWithExpressions(&op)];
    Operation **same = llvm::find_if(alike, [&](Operation *earlier) {
      return OperationEquivalence::isEquivalentTo(
          earlier, &op, OperationEquivalence::IgnoreLocations);
    });
    if (same == alike.end())
      alike.push_back(&op);
    else
      rewriter.replaceOp(&op, *same);
  }
}

} // namespace attn::graph
