#include "Simplify/Passes.h"

#include "Graph/Builder.h"
#include "attn/abi.h"

#include <bit>
#include <cmath>

using namespace mlir;

namespace attn::graph {

/// Tensors that may have excluded elements.
static DenseSet<Value> findExcludable(GraphOp graph) {
  DenseSet<Value> excludable;
  for (Operation &op : graph.getBlock()) {
    auto einsum = dyn_cast<EinsumOp>(op);
    if (isa<ReduceOp, ScanOp, UpdateOp>(op) ||
        (einsum && !einsum.getIndexSpace().getSummedLabels().empty()))
      continue;
    auto mask = dyn_cast<MaskOp>(op);
    auto pad = dyn_cast<PadOp>(op);
    if (auto softmax = dyn_cast<SoftmaxOp>(op))
      excludable.insert_range(softmax.getWeights());
    else if (isa<CallOp>(op) || (mask && mask.excludes()) ||
             (pad && pad.excludes()) ||
             llvm::any_of(getReadTensors(&op), [&](Value read) {
               return excludable.contains(read);
             }))
      excludable.insert_range(op.getResults());
  }
  return excludable;
}

constexpr int64_t shortSize = 64, middlingSize = 512, longSize = 4096;

/// Features are innermost and few; lengths are further out and many.
static SizeValues guessSizes(GraphOp graph, SizeValues known) {
  SizeValues guesses;
  for (Value input : graph.getInputs()) {
    for (const Size &size : shapeOf(input)) {
      int64_t guess = &size == &shapeOf(input).back() ? shortSize : longSize;
      for (const std::string &symbol : size.symbols())
        if (guesses.emplace(symbol, guess).first->second != guess)
          guesses[symbol] = middlingSize;
    }
  }
  known.merge(guesses);
  return known;
}

namespace {

/// Finds the cheapest way to pair up the operands of one einsum, and builds it.
class Planner {
public:
  Planner(EinsumOp einsum, const DenseSet<Value> &excludable,
          const SizeValues &sizes);

  FailureOr<Value> build(OpBuilder &builder) {
    FailureOr<Factor> product = build(builder, allOperands);
    return failed(product) ? FailureOr<Value>() : product->tensor;
  }

private:
  /// Both are sets of positions, as bits.
  using Operands = uint64_t;
  using Labels = uint64_t;
  struct Plan {
    double cost;
    /// One side of the last multiplication.
    Operands left;
  };
  struct Factor {
    Value tensor;
    IndexSpace::Axes axes;
  };

  Labels getLabels(Operands operands) const;
  Labels getKeptLabels(Operands operands) const;
  double countPoints(Labels labels) const;
  Plan plan(Operands operands);
  FailureOr<Factor> build(OpBuilder &builder, Operands operands);

  EinsumOp einsum;
  IndexSpace space;
  SmallVector<double> extents;
  SmallVector<Labels> operandLabels;
  Labels resultLabels;
  Operands allOperands, excludableOperands = 0;
  std::map<Operands, Plan> plans;
};

} // namespace

static uint64_t bit(size_t position) { return uint64_t{1} << position; }

static SmallVector<unsigned> getPositions(uint64_t set) {
  SmallVector<unsigned> positions;
  for (; set; set &= set - 1)
    positions.push_back(std::countr_zero(set));
  return positions;
}

static uint64_t collectLabels(const IndexSpace::Axes &axes) {
  uint64_t labels = 0;
  for (const IndexSpace::Axis &axis : axes)
    for (unsigned label : axis)
      labels |= bit(label);
  return labels;
}

Planner::Planner(EinsumOp einsum, const DenseSet<Value> &excludable,
                 const SizeValues &sizes)
    : einsum(einsum), space(einsum.getIndexSpace()),
      operandLabels(llvm::map_to_vector(space.operands, collectLabels)),
      resultLabels(collectLabels(space.result)),
      allOperands(llvm::maskTrailingOnes<Operands>(operandLabels.size())) {
  // Guesses that cancel, as in T - Q, must not make an axis free.
  for (const IndexSpace::Label &label : space.labels)
    extents.push_back(label.size.asConstant().value_or(std::max<int64_t>(
        label.size.evaluate(sizes).value_or(middlingSize), 2)));
  for (auto [position, input] : llvm::enumerate(einsum.getInputs()))
    if (excludable.contains(input))
      excludableOperands |= bit(position);
}

Planner::Labels Planner::getLabels(Operands operands) const {
  Labels labels = 0;
  for (unsigned operand : getPositions(operands))
    labels |= operandLabels[operand];
  return labels;
}

/// The labels that the product of `operands` does not yet sum over. Summing
/// forgets which elements are excluded, so it must wait for the last product.
Planner::Labels Planner::getKeptLabels(Operands operands) const {
  if (std::has_single_bit(operands) || operands & excludableOperands)
    return getLabels(operands);
  return getLabels(operands) &
         (getLabels(allOperands & ~operands) | resultLabels);
}

double Planner::countPoints(Labels labels) const {
  double points = 1;
  for (unsigned label : getPositions(labels))
    points *= extents[label];
  return points;
}

Planner::Plan Planner::plan(Operands operands) {
  if (std::has_single_bit(operands))
    return {0, 0};
  if (auto found = plans.find(operands); found != plans.end())
    return found->second;

  // An einsum that sums has no excluded results, so its last step must sum too.
  bool mustSum = operands == allOperands && excludableOperands &&
                 getLabels(allOperands) & ~resultLabels;
  Plan best{HUGE_VAL, 0};
  auto consider = [&](Operands left) {
    Operands right = operands & ~left;
    Labels loops = getKeptLabels(left) | getKeptLabels(right);
    if (mustSum && !(loops & ~resultLabels))
      return;
    double cost = countPoints(loops) + plan(left).cost + plan(right).cost;
    if (cost < best.cost || !best.left)
      best = {cost, left};
  };

  // Trying every split takes 3^n steps; past a few operands, keep their order.
  constexpr int maxExhaustive = 8;
  bool isExhaustive = std::popcount(allOperands) <= maxExhaustive;
  for (Operands left = operands;
       (left = isExhaustive ? (left - 1) & operands
                            : left & ~std::bit_floor(left));)
    if (left & operands & -operands)
      consider(left);
  return plans[operands] = best;
}

FailureOr<Planner::Factor> Planner::build(OpBuilder &builder,
                                          Operands operands) {
  if (std::has_single_bit(operands)) {
    unsigned position = std::countr_zero(operands);
    return Factor{einsum.getInputs()[position], space.operands[position]};
  }
  Operands leftOperands = plan(operands).left;
  FailureOr<Factor> left = build(builder, leftOperands);
  FailureOr<Factor> right = build(builder, operands & ~leftOperands);
  if (failed(left) || failed(right))
    return failure();

  IndexSpace pair{space.labels, {left->axes, right->axes}, space.result};
  Location loc = einsum.getLoc();
  if (operands != allOperands) {
    loc = withNames(loc, {nameOf(einsum).substr(1) + ".part"});
    pair.result.clear();
    // Labels past the limit on rank share the last axis.
    for (unsigned label : getPositions(getKeptLabels(operands)))
      (pair.result.size() < ATTN_MAX_RANK ? pair.result.emplace_back()
                                          : pair.result.back())
          .push_back(label);
  }

  Labels unsized = collectLabels(pair.result) | collectLabels(left->axes) |
                   collectLabels(right->axes);
  for (const IndexSpace::Axis &axis :
       llvm::concat<IndexSpace::Axis>(left->axes, right->axes))
    if (axis.size() == 1)
      unsized &= ~bit(axis.front());
  NamedSizes sizes;
  for (unsigned label : getPositions(unsized))
    sizes.emplace(std::string{space.labels[label].name},
                  space.labels[label].size);

  GraphBuilder::Result product =
      GraphBuilder(builder, loc)
          .einsum(pair.str(), {left->tensor, right->tensor}, sizes);
  if (failed(product))
    return failure();
  return Factor{*product, pair.result};
}

LogicalResult orderContractions(GraphOp graph, const SizeValues &known) {
  DenseSet<Value> excludable = findExcludable(graph);
  SizeValues sizes = guessSizes(graph, known);
  // Backwards, so that `excludable` still holds each einsum's operands.
  auto einsums = llvm::to_vector(graph.getBlock().getOps<EinsumOp>());
  for (EinsumOp einsum : llvm::reverse(einsums)) {
    if (einsum.getInputs().size() < 3)
      continue;
    OpBuilder builder(einsum);
    FailureOr<Value> product =
        Planner(einsum, excludable, sizes).build(builder);
    if (failed(product))
      return failure();
    einsum.getResult().replaceAllUsesWith(*product);
    einsum.erase();
  }
  return success();
}

} // namespace attn::graph
