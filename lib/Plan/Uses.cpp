// The choices that follow from a matrix's readers.

#include "Plan/Plan.h"

#include <fmt/format.h>

using namespace mlir;
using namespace attn::graph;

namespace attn::plan {
namespace {

/// One kernel's need for a value, at one place.
struct Use {
  /// What the kernel computes.
  Value kernel;
  /// The kernel's axes that each axis of the value varies along.
  SmallVector<AxisSet> spans = {};
  /// The kernel's axes of more than one position, but for its width, and those
  /// that are columns. Without columns it makes no products.
  AxisSet axes = 0, columns = 0;
  /// Whether the kernel is free to take its columns from the value, as one that
  /// writes a result is.
  bool adapts = false;
  /// Whether it is a plain sum, which can share a sweep with others.
  bool merges = false;
  bool hasChecks = false;
  /// How many values each element is multiplied by.
  int64_t width = 0;
  /// These add up along the way from the kernel, and are as in `Read`.
  size_t shift = 0;
  bool isConditional = false, decides = false, isOnlyTested = false;
  /// Whether the way leads through a softmax's weights.
  bool takesWeights = false;

  /// A mask on the way that has the value's own indices, and tests only those.
  Operation *mask = nullptr;

  bool operator==(const Use &) const = default;
  AxisSet getSpan() const {
    return llvm::accumulate(spans, AxisSet{0}, std::bit_or());
  }
};

AxisSet allOf(ArrayRef<int64_t> axes) {
  return llvm::accumulate(llvm::map_range(axes, bit), AxisSet{0},
                          std::bit_or());
}

/// The need of a kernel for each element of its own domain.
Use useWhole(Value kernel, ArrayRef<SizeExpr> domain, AxisSet columns) {
  Use use{.kernel = kernel, .columns = columns};
  for (auto [axis, size] : llvm::enumerate(domain)) {
    use.spans.push_back(bit(axis));
    use.axes |= size == 1 ? 0 : bit(axis);
  }
  return use;
}

} // namespace

class UseFinder {
public:
  explicit UseFinder(Plan &plan) : plan(plan), analysis(plan.analysis) {}

  void addResult(Value result);
  /// Each op must come after those that read it.
  void visit(Operation *op);

private:
  void pass(const Use &use, const Read &read);
  void passToAll(Use use, ArrayRef<Read> reads);
  void visitContraction(const Contraction &contraction, ArrayRef<Read> reads);
  void visitSoftmax(SoftmaxOp op, ArrayRef<Read> reads);

  void decide(Value value);
  std::string whyNotInTiles(Value value, const Use &use) const;
  bool weigh(Value value, ArrayRef<Use> all, std::string &reason) const;

  Plan &plan;
  const Analysis &analysis;
  DenseMap<Value, SmallVector<Use, 0>> uses;
};

//===----------------------------------------------------------------------===//
// From each kernel back to what it reads
//===----------------------------------------------------------------------===//

void UseFinder::pass(const Use &use, const Read &read) {
  if (!analysis.isMatrix(read.tensor))
    return;
  Use next = use;
  next.spans = llvm::map_to_vector(read.spans, [&](AxisSet own) {
    AxisSet span = 0;
    for (auto [axis, its] : llvm::enumerate(use.spans))
      span |= own & bit(axis) ? its : 0;
    return span;
  });
  if (read.shift)
    next.shift = llvm::hash_combine(use.shift, read.shift);
  bool isInPlace = !read.shift && read.spans.size() == use.spans.size() &&
                   llvm::all_of(llvm::enumerate(read.spans), [](auto span) {
                     return span.value() == bit(span.index());
                   });
  if (!isInPlace)
    next.mask = nullptr;
  next.isConditional |= read.isConditional;
  next.isOnlyTested = !read.decides && (use.isOnlyTested || read.isOnlyTested);
  next.decides = !next.isOnlyTested && (use.decides || read.decides);
  if (!llvm::is_contained(uses[read.tensor], next))
    uses[read.tensor].push_back(std::move(next));
}

void UseFinder::passToAll(Use use, ArrayRef<Read> reads) {
  use.hasChecks |= analysis.mayBeFaulty(use.kernel) ||
                   llvm::any_of(reads, [&](const Read &read) {
                     return analysis.mayBeFaulty(read.tensor);
                   });
  for (const Read &read : reads)
    pass(use, read);
}

void UseFinder::addResult(Value result) {
  Use use = useWhole(result, shapeOf(result), 0);
  use.adapts = !plan.isCheckedBySums(result);
  passToAll(use, {{result, use.spans}});
}

void UseFinder::visitContraction(const Contraction &contraction,
                                 ArrayRef<Read> reads) {
  Value result = contraction.result;
  auto sizes = llvm::map_to_vector(contraction.space.labels,
                                   std::mem_fn(&IndexSpace::Label::size));
  Use inBody = useWhole(result, sizes, 0);
  inBody.hasChecks = llvm::any_of(
      contraction.operands, [&](Value x) { return analysis.mayBeFaulty(x); });
  Use asOperand = inBody;
  if (!plan.isInMemory(result) || !typeOf(result).getComputeType().isF32())
    return passToAll(asOperand, reads);

  inBody.columns =
      collectLabels({{contraction.summed.begin(), contraction.summed.end()}});
  inBody.merges = contraction.kind == Reduction::Sum &&
                  !analysis.findWeighting(contraction);
  std::optional<unsigned> weights = plan.chooseWeights(contraction);
  if (!weights)
    return passToAll(plan.isMatrixProduct(contraction) ? asOperand : inBody,
                     reads);
  IndexSpace::Axis width = contraction.getOwnLabels(1 - *weights);
  inBody.axes &= ~collectLabels({width});
  inBody.width = plan.countPositions(contraction, width);
  pass(inBody, reads[*weights]);
  pass(asOperand, reads[1 - *weights]);
}

void UseFinder::visitSoftmax(SoftmaxOp op, ArrayRef<Read> reads) {
  for (auto [number, weights] : llvm::enumerate(op.getWeights())) {
    ArrayRef<int64_t> over = op.getAxes(number);
    bool hasStatistics = false;
    for (Use use : uses.lookup(weights)) {
      use.takesWeights = true;
      pass(use, reads[number]);
      // A sum of the weights along just these axes finds them on its way.
      AxisSet normalised = 0;
      for (int64_t axis : over)
        normalised |= use.spans[axis];
      std::optional<Contraction> sum = Contraction::of(use.kernel);
      hasStatistics |= sum && !use.merges && normalised == use.columns &&
                       analysis.findWeighting(*sum);
    }
    if (!hasStatistics)
      passToAll(useWhole(weights, shapeOf(weights), allOf(over)),
                reads[number]);
  }
}

void UseFinder::visit(Operation *op) {
  if (llvm::none_of(op->getResults(),
                    [&](Value x) { return analysis.isMatrix(x); }) &&
      llvm::none_of(getReadTensors(op),
                    [&](Value x) { return analysis.isMatrix(x); }))
    return;
  SmallVector<Read, 0> reads = findReads(op, analysis);
  if (auto softmax = dyn_cast<SoftmaxOp>(op))
    return visitSoftmax(softmax, reads);

  Value result = op->getResult(0);
  if (!plan.isInMemory(result))
    decide(result);
  if (std::optional<Contraction> contraction = Contraction::of(result)) {
    auto masks =
        llvm::map_to_vector(uses.lookup(result), std::mem_fn(&Use::mask));
    plan.entries[result].mask =
        !masks.empty() && llvm::all_equal(masks) ? masks.front() : nullptr;
    visitContraction(*contraction, reads);
  } else if (auto scatter = dyn_cast<ScatterOp>(op)) {
    Value source = scatter.getSource();
    Use use =
        useWhole(result, shapeOf(source), allOf(analysis.findColumns(source)));
    use.merges = true;
    passToAll(use, reads);
  } else if (auto update = dyn_cast<UpdateOp>(op)) {
    Use use = useWhole(result, shapeOf(update.getSource()), 0);
    passToAll(use, reads);
  } else if (plan.isInMemory(result)) {
    passToAll(useWhole(result, shapeOf(result),
                       allOf(plan.findStoredColumns(result))),
              reads);
  } else {
    auto mask = dyn_cast<MaskOp>(op);
    for (Use use : uses.lookup(result))
      for (Read read : reads) {
        if (mask && reads.size() == 1)
          use.mask = mask;
        else if (getIndexSpace(op))
          use.mask = nullptr;
        // Another operand's mask hides this one's elements too.
        read.isConditional |= analysis.mayBeExcluded(result) &&
                              !analysis.mayBeExcluded(read.tensor);
        pass(use, read);
      }
  }
  uses.erase(result);
}

//===----------------------------------------------------------------------===//
// Choosing
//===----------------------------------------------------------------------===//

/// Empty if the kernel can make the value's products in its own tiles.
std::string UseFinder::whyNotInTiles(Value value, const Use &use) const {
  std::string reader = nameOf(use.kernel);
  if (use.hasChecks && use.decides)
    return "the subscripts that " + reader + " checks depend on it";
  if (use.adapts)
    return use.shift ? reader + " picks among its elements" : "";
  if (use.kernel.getDefiningOp<ScanOp>())
    return reader + " scans it";
  if (!(use.columns & use.getSpan()))
    return reader + " needs it in memory";

  // An axis that merges labels of several kinds may yet be split.
  AxisSet left = 0, right = 0, shared = 0;
  for (auto [side, span] : llvm::zip(analysis.getSides(value), use.spans)) {
    if (!use.shift && (span & ~use.columns))
      continue;
    left |= side == Analysis::Left ? span : 0;
    right |= side == Analysis::Right ? span : 0;
    shared |= side == Analysis::Shared ? span : 0;
  }
  if (shared & use.columns)
    return reader + " sums across its batch";
  if ((left & use.columns) && (right & use.columns))
    return reader + " does not go along one of its sides";
  if (use.shift && (left & right))
    return reader + " reads it at a position that depends on both sides";
  return "";
}

/// Whether it is cheaper to keep a matrix than to compute it for each use.
bool UseFinder::weigh(Value value, ArrayRef<Use> all,
                      std::string &reason) const {
  // How often a value is computed again along an axis that it lacks.
  constexpr int64_t repeatsAlongAxis = 16;
  DenseSet<Value> kernels, takersOfWeights;
  DenseSet<std::tuple<Value, int64_t, size_t>> evaluations;
  DenseSet<std::pair<Value, int64_t>> sweeps;
  const Plan::Entry &its = plan.get(value);
  int64_t count = 0, bytes = 4;
  for (const Use &use : all) {
    // For each block, a product also reads its values or its sums again.
    if (kernels.insert(use.kernel).second)
      bytes += 4 + (its.hasProducts ? 4 * use.width / plan.costs.leastRows : 0);
    if (use.takesWeights && !use.isConditional)
      takersOfWeights.insert(use.kernel);
    // Sweeps merge where they share a product.
    Value sweep = use.merges && its.hasProducts ? Value() : use.kernel;
    int64_t level = plan.get(use.kernel).level;
    sweeps.insert({sweep, level});
    if (evaluations.insert({sweep, level, use.shift}).second)
      count += use.axes & ~use.getSpan() ? repeatsAlongAxis : 1;
  }

  // A block could not skip the tiles that a later mask, or a fill, does.
  bool losesSkipping =
      its.hasFill || llvm::all_of(all, std::mem_fn(&Use::isConditional));
  if (takersOfWeights.size() > 1 && its.hasProducts && !its.hasFill &&
      llvm::any_of(analysis.getReaders(value), llvm::IsaPred<SoftmaxOp>)) {
    reason = fmt::format("{} kernels take the weights of its softmax",
                         takersOfWeights.size());
    return true;
  }
  // A sweep would need the operands of its products once for each place.
  if (its.hasProducts && evaluations.size() > sweeps.size()) {
    reason = "one kernel reads it at several places";
    return true;
  }
  int64_t flops = (count - 1) * its.flops;
  if (losesSkipping && count > 1 && count == std::ssize(sweeps))
    reason = "its readers skip tiles";
  else if (count > 1)
    reason = fmt::format("for each element, computing it {} times takes {} "
                         "more flops, and keeping it moves {} bytes",
                         count, flops, bytes);
  return flops > bytes * plan.costs.flopsPerByte &&
         (!losesSkipping || count > std::ssize(sweeps));
}

void UseFinder::decide(Value value) {
  // Past this many uses, the lists of what it is made from would grow too long.
  constexpr size_t mostUses = 256;
  auto all = llvm::filter_to_vector<0>(uses.lookup(value),
                                       std::not_fn(&Use::isOnlyTested));
  bool isProduct = Contraction::of(value).has_value();
  bool isLarge = analysis.isQuadratic(value);
  // Storing an element reports its faults, so some reader must do that too.
  bool mayBeKept = isProduct || (isLarge && !analysis.mayBeFaulty(value)) ||
                   (isLarge && llvm::any_of(all, [](const Use &use) {
                      return !use.isConditional && !use.shift;
                    }));
  // Only a float has room to mark an element as excluded.
  mayBeKept &=
      typeOf(value).getComputeType().isF32() || !analysis.mayBeExcluded(value);
  if (all.empty() || !mayBeKept)
    return;

  std::string reason;
  for (const Use &use : all)
    if (reason.empty() && analysis.isTiled(value) &&
        plan.get(value).hasProducts)
      reason = whyNotInTiles(value, use);
  if (reason.empty() && all.size() > mostUses)
    reason = "it has very many readers";
  Plan::Entry &its = plan.entries[value];
  its.hasSeveralKernels = llvm::any_of(
      all, [&](const Use &use) { return use.kernel != all.front().kernel; });
  // A result's own kernel would skip excluded terms in an order of its own.
  if (reason.empty() && isProduct && its.hasSeveralKernels &&
      llvm::any_of(all, std::mem_fn(&Use::adapts)) &&
      llvm::any_of(value.getDefiningOp()->getOperands(),
                   [&](Value x) { return analysis.mayBeExcluded(x); }))
    reason = "its readers must all see the same bits";
  its.isKept = !reason.empty() || (isLarge && weigh(value, all, reason));
  its.reason = reason.empty() ? "its readers go along its columns" : reason;
}

void chooseHomesOfMatrices(GraphOp graph, Plan &plan) {
  UseFinder finder(plan);
  for (Value result : graph.getOutputs())
    finder.addResult(result);
  for (Operation &op : llvm::reverse(graph.getBlock().without_terminator()))
    finder.visit(&op);
}

} // namespace attn::plan
