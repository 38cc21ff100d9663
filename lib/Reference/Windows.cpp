#include "Reference/Windows.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace attn::graph;

namespace attn::reference {

/// What storing an element costs, in steps.
constexpr double stepsPerElement = 10;

static double countPositions(const Window &window) {
  double count = 1;
  for (int64_t extent : window.shape)
    count *= static_cast<double>(extent);
  return count;
}

static void widen(Window &window, const Window &other) {
  for (auto [origin, extent, otherOrigin, otherExtent] : llvm::zip_equal(
           window.origin, window.shape, other.origin, other.shape)) {
    int64_t end = std::max(origin + extent, otherOrigin + otherExtent);
    origin = std::min(origin, otherOrigin);
    extent = end - origin;
  }
}

static void copyAxis(const Window &from, size_t source, Window &to,
                     size_t target) {
  to.origin[target] = from.origin[source];
  to.shape[target] = from.shape[source];
}

static Window getAllLabels(const IndexSpace &space, const Frame &frame) {
  return Window::whole(llvm::map_to_vector(
      space.labels, [&](auto &label) { return frame.evaluate(label.size); }));
}

Window findLabelRanges(const IndexSpace &space, const Window &window,
                       const Frame &frame) {
  Window ranges = getAllLabels(space, frame);
  for (auto [labels, first, count] :
       llvm::zip_equal(space.result, window.origin, window.shape)) {
    int64_t last = first + count - 1, weight = 1;
    for (unsigned label : labels)
      weight *= count == 0 ? 0 : ranges.shape[label];
    // After the first label in which the two ends differ, all run in full.
    for (unsigned label : weight == 0 ? ArrayRef<unsigned>() : labels) {
      int64_t size = ranges.shape[label];
      weight /= size;
      ranges.origin[label] = first / weight % size;
      ranges.shape[label] = last / weight - first / weight + 1;
      if (ranges.shape[label] > 1)
        break;
    }
  }
  return ranges;
}

namespace {

/// Goes through the ops from last to first, and asks each for what it reads.
class WindowPlanner {
public:
  explicit WindowPlanner(const Frame &frame) : frame(frame) {}

  void want(Value tensor, const Window &window) {
    auto [entry, isNew] = plan.windows.try_emplace(tensor, window);
    if (!isNew)
      widen(entry->second, window);
  }
  void visit(Operation *op);

  WindowPlan plan;

private:
  /// A tensor, and the axes along which an op takes all of it. Its other axes
  /// are those of the op's other tensors, in order.
  struct TensorLines {
    Value tensor;
    Extents along;
  };

  void visitIndexed(Operation *op, const IndexSpace &space);
  void visitLines(Operation *op, ArrayRef<TensorLines> results,
                  ArrayRef<TensorLines> operands);
  void visitAlong(Operation *op, Index axes);
  void visitSoftmax(SoftmaxOp op);
  void visitWhole(Operation *op);
  void visitExpressions(Operation *op, const Window &domain);

  const Frame &frame;
};

} // namespace

void WindowPlanner::visitIndexed(Operation *op, const IndexSpace &space) {
  Window all = getAllLabels(space, frame);
  Window ranges =
      findLabelRanges(space, plan.windows.at(op->getResult(0)), frame);
  auto cover = [&](Value tensor, const IndexSpace::Axes &axes) {
    Window window = frame.getWhole(tensor);
    for (auto [labels, origin, extent] :
         llvm::zip_equal(axes, window.origin, window.shape)) {
      if (extent == 0)
        continue;
      int64_t last = 0;
      for (unsigned label : labels) {
        origin = origin * all.shape[label] + ranges.origin[label];
        last = last * all.shape[label] + ranges.origin[label] +
               ranges.shape[label] - 1;
      }
      extent = last - origin + 1;
    }
    want(tensor, window);
  };
  cover(op->getResult(0), space.result);
  for (auto [operand, axes] : llvm::zip(op->getOperands(), space.operands))
    cover(operand, axes);

  // Each operand has an offset for each sum, and one for each term of a sum.
  double terms = countPositions(ranges);
  double sums = countPositions(plan.windows.at(op->getResult(0)));
  double offsets = op->getNumOperands() * (sums + terms / std::max(sums, 1.0));
  plan.steps += op->getNumOperands() * terms + stepsPerElement * offsets;
  plan.bytes += sizeof(int64_t) * offsets;
}

void WindowPlanner::visitLines(Operation *op, ArrayRef<TensorLines> results,
                               ArrayRef<TensorLines> operands) {
  auto getAcross = [](const TensorLines &lines) {
    auto axes = llvm::seq<int64_t>(typeOf(lines.tensor).getRank());
    return dropAxes(llvm::to_vector(axes), lines.along);
  };
  std::optional<Window> across;
  for (const TensorLines &result : results) {
    auto wanted = plan.windows.find(result.tensor);
    if (wanted == plan.windows.end())
      continue;
    Window part = Window::whole(Extents(getAcross(result).size()));
    for (auto [place, axis] : llvm::enumerate(getAcross(result)))
      copyAxis(wanted->second, axis, part, place);
    widen(across ? *across : across.emplace(part), part);
  }
  auto cover = [&](const TensorLines &lines) {
    Window window = frame.getWhole(lines.tensor);
    for (auto [place, axis] : llvm::enumerate(getAcross(lines)))
      copyAxis(*across, place, window, axis);
    want(lines.tensor, window);
    return window;
  };

  llvm::for_each(results, cover);
  DenseMap<Value, Window> parts;
  for (const TensorLines &operand : operands) {
    Window part = cover(operand);
    if (parts.try_emplace(operand.tensor, part).first->second != part)
      return visitWhole(op);
    plan.steps += stepsPerElement * countPositions(part);
  }
  // An expression may read an operand elsewhere than in step with the result.
  for (Region &expression : op->getRegions())
    for (ExtractOp read : expression.getOps<ExtractOp>())
      if (parts.contains(read.getTensor()) &&
          !llvm::equal(read.getSubscripts(), expression.getArguments()))
        return visitWhole(op);
  plan.aligned[op].assign(parts.begin(), parts.end());
  visitExpressions(op, Window(plan.windows.at(op->getResult(0))));
}

void WindowPlanner::visitAlong(Operation *op, Index axes) {
  auto toLines = [&](Value tensor) {
    return TensorLines{tensor, Extents(axes)};
  };
  visitLines(op, toLines(op->getResult(0)),
             llvm::map_to_vector(op->getOperands(), toLines));
}

void WindowPlanner::visitSoftmax(SoftmaxOp op) {
  SmallVector<TensorLines> results, operands;
  for (auto [i, input] : llvm::enumerate(op.getInputs()))
    operands.push_back({input, Extents(op.getAxes(i))});
  for (auto [i, result] : llvm::enumerate(op.getResults()))
    results.push_back(
        {result, i < operands.size() ? operands[i].along : Extents()});
  visitLines(op, results, operands);
}

void WindowPlanner::visitWhole(Operation *op) {
  SmallVector<Value> tensors = getReadTensors(op);
  llvm::append_range(tensors, op->getResults());
  for (Value tensor : tensors) {
    want(tensor, frame.getWhole(tensor));
    plan.steps += stepsPerElement * countPositions(frame.getWhole(tensor));
  }
}

/// A subscript that is just an index runs over that index's range.
void WindowPlanner::visitExpressions(Operation *op, const Window &domain) {
  Window all = frame.getWhole(op->getResult(0));
  op->walk([&](Operation *term) {
    plan.steps += 2 * countPositions(domain);
    auto read = dyn_cast<ExtractOp>(term);
    if (!read)
      return;
    Window window = frame.getWhole(read.getTensor());
    for (auto [axis, subscript] : llvm::enumerate(read.getSubscripts()))
      if (auto index = dyn_cast<BlockArgument>(subscript);
          index && all.shape[index.getArgNumber()] == window.shape[axis])
        copyAxis(domain, index.getArgNumber(), window, axis);
    want(read.getTensor(), window);
  });
}

void WindowPlanner::visit(Operation *op) {
  llvm::TypeSwitch<Operation *>(op)
      .Case<EinsumOp, RearrangeOp>(
          [&](auto indexed) { visitIndexed(op, indexed.getIndexSpace()); })
      .Case<MapOp, MaskOp, DropoutOp, StopGradientOp>(
          [&](auto) { visitAlong(op, {}); })
      .Case<ScanOp, SliceOp, PadOp, ConcatOp>(
          [&](auto lined) { visitAlong(op, int64_t(lined.getAxis())); })
      .Case([&](ReduceOp reduce) {
        visitLines(op, TensorLines{reduce, {}},
                   TensorLines{reduce.getInput(), Extents(reduce.getAxes())});
      })
      .Case([&](SoftmaxOp softmax) { visitSoftmax(softmax); })
      .Default([&](Operation *) { visitWhole(op); });
}

WindowPlan makePlan(Block &block, const Parts &wanted, const Frame &frame) {
  WindowPlanner planner(frame);
  WindowPlan &plan = planner.plan;
  for (const auto &[tensor, window] : wanted)
    planner.want(tensor, window);
  for (Operation &op : llvm::reverse(block))
    if (llvm::any_of(op.getResults(),
                     [&](Value value) { return plan.windows.contains(value); }))
      planner.visit(&op);
  for (const Window &window : llvm::make_second_range(plan.windows)) {
    plan.steps += stepsPerElement * countPositions(window);
    plan.bytes += sizeof(Flagged) * countPositions(window);
  }
  return std::move(plan);
}

} // namespace attn::reference
