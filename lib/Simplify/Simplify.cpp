#include "Simplify/Passes.h"

#include "mlir/IR/Dominance.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/CSE.h"

using namespace mlir;

namespace attn::graph {

void simplify(GraphOp graph) {
  // Backwards, so that a whole dead chain goes in one pass.
  for (Operation &op :
       llvm::make_early_inc_range(llvm::reverse(graph.getBlock())))
    if (isOpTriviallyDead(&op))
      op.erase();

  // This compares regions and the tensors that they capture, and never folds.
  IRRewriter rewriter(graph.getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, graph);
}

} // namespace attn::graph
