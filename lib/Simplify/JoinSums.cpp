// Sums that weigh different values by one softmax become a single, wider sum.

#include "Simplify/Passes.h"

#include "Analysis/Analysis.h"
#include "Simplify/Refusal.h"
#include "Simplify/Remarks.h"
#include "mlir/Analysis/TopologicalSortUtils.h"

using namespace mlir;

namespace attn::graph {
namespace {

/// A sum whose values, and whose result, end in an axis of their own.
struct WideSum {
  mutable EinsumOp op;
  /// The number of the operand that has the weights.
  unsigned side;
  /// The weights are its first operand, and labels are numbered as they come.
  IndexSpace space;

  Value getWeights() const { return op->getOperand(side); }
  Value getValues() const { return op->getOperand(1 - side); }
  const SizeExpr &getWidth() const { return space.labels.back().size; }
  bool isLike(const WideSum &other) const {
    return typeOf(getValues()).getComputeType() ==
               typeOf(other.getValues()).getComputeType() &&
           space.operands == other.space.operands &&
           space.result == other.space.result &&
           llvm::equal(llvm::drop_end(space.labels),
                       llvm::drop_end(other.space.labels),
                       [](auto &x, auto &y) { return x.size == y.size; });
  }
};

} // namespace

static std::optional<WideSum> matchWideSum(EinsumOp op,
                                           const Analysis &analysis) {
  std::optional<Contraction> sum = Contraction::of(op);
  std::optional<Weighting> weighting =
      sum ? analysis.findWeighting(*sum) : std::nullopt;
  if (!weighting)
    return std::nullopt;
  unsigned side = weighting->operand;
  const IndexSpace &old = sum->space;
  WideSum found{
      op, side, {{}, {old.operands[side], old.operands[1 - side]}, old.result}};
  IndexSpace &space = found.space;
  SmallVector<unsigned> order;
  for (IndexSpace::Axes *axes :
       {&space.operands.front(), &space.operands.back(), &space.result})
    for (IndexSpace::Axis &axis : *axes)
      for (unsigned &label : axis) {
        if (!llvm::is_contained(order, label)) {
          order.push_back(label);
          space.labels.push_back(old.labels[label]);
        }
        label = llvm::find(order, label) - order.begin();
      }
  Value values = found.getValues();
  IndexSpace::Axis width{static_cast<unsigned>(order.size() - 1)};
  if (space.result.empty() || space.result.back() != width ||
      space.operands[1].empty() || space.operands[1].back() != width ||
      repeatsLabel(space.operands[1]) || sum->isIn(order.back(), side) ||
      analysis.mayBeExcluded(values) || analysis.isMatrix(values) ||
      analysis.isQuadratic(values))
    return std::nullopt;
  return found;
}

static void join(ArrayRef<WideSum> sums) {
  EinsumOp last = sums.back().op;
  OpBuilder builder(last);
  auto named = [&](StringRef suffix) {
    return GraphBuilder(
        builder,
        withNames(last.getLoc(), {nameOf(last).substr(1) + suffix.str()}));
  };
  StringRef letters = getDefaultLabels(typeOf(sums[0].getValues()).getRank());
  Value values = orRefuse(named(".values").concat(
      letters, llvm::map_to_vector(sums, std::mem_fn(&WideSum::getValues)),
      letters.take_back()));
  IndexSpace space = sums[0].space;
  space.labels.back().size = shapeOf(values).back();
  Value all = orRefuse(named(".joined").einsum(
      space.str(), {sums[0].getWeights(), values}, space.getNeededSizes()));
  all.getDefiningOp()->setDiscardableAttrs(
      last->getDiscardableAttrDictionary());

  letters = getDefaultLabels(space.result.size());
  SizeExpr start = 0;
  for (const WideSum &sum : sums) {
    EinsumOp op = sum.op;
    op.replaceAllUsesWith(orRefuse(GraphBuilder(builder, op.getLoc())
                                       .slice(letters, all, letters.take_back(),
                                              start, start + sum.getWidth())));
    start = start + sum.getWidth();
  }
}

LogicalResult joinSums(GraphOp graph) try {
  // A wider sum would no longer keep its rows in registers or the cache.
  constexpr size_t mostJoined = 8;
  Analysis analysis(graph);
  llvm::MapVector<Value, SmallVector<WideSum, 0>> byWeights;
  for (EinsumOp op : graph.getBlock().getOps<EinsumOp>())
    if (std::optional<WideSum> sum = matchWideSum(op, analysis))
      byWeights[sum->getWeights()].push_back(*std::move(sum));

  for (auto &[weights, sums] : byWeights) {
    SmallVector<WideSum, 0> group{sums.front()};
    std::string what = "joined with " + nameOf(sums.front().op);
    for (const WideSum &sum : llvm::drop_begin(sums)) {
      if (!sum.isLike(group.front()) || group.size() == mostJoined)
        noteDeclined(sum.op, what, "it sums the weights in another way");
      else if (llvm::any_of(group, [&](WideSum &earlier) {
                 return dependsOn(sum.getValues(), earlier.op) ||
                        dependsOn(earlier.getValues(), sum.op);
               }))
        noteDeclined(sum.op, what, "one needs the result of the other");
      else
        noteRewrite(group.emplace_back(sum).op, "is " + what);
    }
    if (group.size() == 1)
      continue;
    join(group);
    sortTopologically(&graph.getBlock());
  }
  return success();
} catch (const Refusal &) {
  return failure();
}

} // namespace attn::graph
