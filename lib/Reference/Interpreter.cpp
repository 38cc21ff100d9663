#include "Reference/Interpreter.h"

#include "Reference/Storage.h"
#include "Runtime/MemoryLimit.h"

#include <random>

using namespace mlir;

namespace attn::reference {

Interpreter::Interpreter(graph::GraphOp graph, const Signature &signature,
                         const Specialization &specialization,
                         const attn_call &call)
    : graph(graph), views(call.tensors),
      leadingAxes(call.sizes + signature.sizes.size(),
                  specialization.leadingRank),
      frame(signature.nameSizes(call.sizes), specialization,
            specialization.getRealType(signature)) {}

/// Where the elements that the frame holds of `value` lie in a view.
Offsets Interpreter::locate(Value value, size_t view) const {
  const DenseTensor &tensor = frame[value];
  bool isMerged = graph::typeOf(value).hasLeadingAxis();
  Index strides = views[view].strides;
  Offsets leading = enumerateOffsets(isMerged ? leadingAxes : Index(), strides);
  strides = strides.drop_front(isMerged ? leadingAxes.size() : 0);
  Offsets offsets = allocateOffsets(tensor.shape);
  tensor.forEachPosition([&](Index position, int64_t place) {
    offsets[place] = leading[isMerged ? position.front() : 0] +
                     dot(position.drop_front(isMerged), strides);
  });
  return offsets;
}

/// An empty value has a result that is not, if it is summed along the empty
/// axes.
void Interpreter::clear(Value value, size_t view) {
  Extents shape = frame[value].shape;
  if (graph::typeOf(value).hasLeadingAxis())
    shape.insert(shape.erase(shape.begin()), leadingAxes.begin(),
                 leadingAxes.end());
  for (auto [axis, size] : llvm::enumerate(shape))
    if (views[view].strides[axis] == 0)
      size = 1;
  for (int64_t offset : enumerateOffsets(shape, views[view].strides))
    store(views[view].data, offset, frame.getStorage(view), 0.0);
}

Parts Interpreter::getAllResults() {
  Parts parts;
  for (Value output : graph.getOutputs())
    parts.emplace_back(output, frame.getWhole(output));
  return parts;
}

/// Leaves the wanted parts in the frame.
void Interpreter::compute(const Parts &wanted, const WindowPlan &plan) {
  frame.reset(plan.windows);
  for (auto [i, input] : llvm::enumerate(graph.getInputs())) {
    if (!plan.windows.contains(input))
      continue;
    DenseTensor &tensor = frame.define(input);
    for (auto [element, offset] :
         llvm::zip_equal(tensor.elements, locate(input, i)))
      element = load(views[i].data, offset, frame.getStorage(i));
  }

  SmallVector<Operation *> ops;
  DenseMap<Value, Operation *> lastReaders;
  for (Operation &op : graph.getBlock().without_terminator()) {
    if (!plan.windows.contains(op.getResult(0)))
      continue;
    ops.push_back(&op);
    for (Value tensor : graph::getReadTensors(&op))
      lastReaders[tensor] = &op;
  }
  for (Value tensor : llvm::make_first_range(wanted))
    lastReaders[tensor] = nullptr;

  for (Operation *op : ops) {
    frame.withOnly(plan.aligned.lookup(op), [&] { reference::run(op, frame); });
    for (Value tensor : graph::getReadTensors(op))
      if (lastReaders.at(tensor) == op)
        frame.release(tensor);
  }
  for (Value tensor : llvm::make_first_range(wanted))
    for (Flagged element : frame[tensor].elements)
      frame.observe(element);
}

/// Visits each of the `places` in a result's view with what belongs there.
void Interpreter::forEachStored(
    size_t result, const Offsets &places,
    function_ref<void(int64_t, const Flagged &)> visit) {
  bool adds = graph.getSummedAxes(result);
  DenseMap<int64_t, Flagged> sums;
  for (auto [element, offset] :
       llvm::zip_equal(frame[graph.getOutputs()[result]].elements, places)) {
    if (adds)
      sums[offset] = addTerm(sums[offset], element.orZero());
    else
      visit(offset, element.orZero());
  }
  for (const auto &[offset, sum] : sums)
    visit(offset, sum);
}

void Interpreter::run() {
  Parts results = getAllResults();
  compute(results, makePlan(graph.getBlock(), results, frame));

  // All that can fail comes before the first store.
  size_t firstResult = graph.getInputs().size();
  SmallVector<Offsets> places;
  for (auto [i, output] : llvm::enumerate(graph.getOutputs()))
    places.push_back(locate(output, firstResult + i));
  for (auto [i, output] : llvm::enumerate(graph.getOutputs())) {
    size_t view = firstResult + i;
    if (graph.getSummedAxes(i) && places[i].empty())
      clear(output, view);
    forEachStored(i, places[i], [&](int64_t offset, const Flagged &element) {
      store(views[view].data, offset, frame.getStorage(view), element);
    });
  }
}

/// Takes in the elements of a result that the frame holds, but for its fills.
void Interpreter::measure(size_t result, Magnitudes &largest) {
  Value output = graph.getOutputs()[result];
  if (!frame[output].isReal)
    return;
  Offsets places = locate(output, graph.getInputs().size() + result);
  forEachStored(result, places, [&](int64_t, const Flagged &stored) {
    if (!std::isfinite(stored.real + stored.terms) || isFill(stored.real))
      return;
    largest.result = std::max(largest.result, std::abs(stored.real));
    largest.terms = std::max<double>(largest.terms, stored.terms);
  });
}

static bool fits(const WindowPlan &plan, double steps) {
  return plan.steps <= steps &&
         plan.bytes <= static_cast<double>(findAvailableMemory());
}

/// Takes the first and the last row, and then others until `steps` are spent.
/// A row runs along the last `rowRank` axes.
Sample Interpreter::sample(size_t result, double steps, double stepsForOneRow,
                           size_t rowRank) {
  constexpr int mostRows = 256;
  Value output = graph.getOutputs()[result];
  size_t view = graph.getInputs().size() + result;
  Window whole = frame.getWhole(output);
  SmallVector<size_t> narrowed;
  BlockArgument like = graph.getLikeInput(result);
  for (size_t axis = 0; axis + rowRank < whole.shape.size(); ++axis)
    if (!like || !graph.mayBroadcast(like.getArgNumber(), axis))
      narrowed.push_back(axis);

  Sample sample;
  std::map<int64_t, double> values;
  std::set<Extents> taken;
  std::mt19937_64 random(result); // NOLINT: a check must be repeatable.
  for (int i = 0; i < mostRows && (i < 2 || steps > 0); ++i) {
    Window row = whole;
    for (size_t axis : narrowed) {
      int64_t last = std::max<int64_t>(whole.shape[axis] - 1, 0);
      row.origin[axis] = i < 2 ? i * last : int64_t(random() % (last + 1));
      row.shape[axis] = std::min<int64_t>(whole.shape[axis], 1);
    }
    if (!taken.insert(row.origin).second)
      continue;
    Parts wanted = {{output, row}};
    WindowPlan plan = makePlan(graph.getBlock(), wanted, frame);
    if (!fits(plan, stepsForOneRow))
      return {};
    steps -= plan.steps;
    compute(wanted, plan);

    // More than the row may have been computed on the way, and serves as well.
    forEachStored(result, locate(output, view),
                  [&](int64_t offset, const Flagged &exact) {
                    Flagged stored = roundTo(frame.getStorage(view), exact);
                    values[offset] = frame[output].isReal
                                         ? stored.real
                                         : static_cast<double>(stored.integer);
                  });
    measure(result, sample.magnitudes);
    if (frame[output].shape == whole.shape)
      break;
  }
  for (auto [offset, value] : values) {
    sample.offsets.push_back(offset);
    sample.values.push_back(value);
  }
  return sample;
}

std::vector<Sample> Interpreter::sample(double steps) {
  std::vector<Sample> samples;
  size_t count = graph.getOutputs().size();
  if (fits(makePlan(graph.getBlock(), getAllResults(), frame), steps))
    return samples;
  double share = steps / double(4 * count);
  for (size_t result = 0; result < count; ++result) {
    samples.push_back(sample(result, share, steps, /*rowRank=*/1));
    // The last axis may be the queries, as in a log-sum-exp.
    if (samples.back().offsets.empty())
      samples.back() = sample(result, share, steps, /*rowRank=*/0);
  }
  return samples;
}

std::vector<Magnitudes> Interpreter::measure(double steps) {
  std::vector<Magnitudes> all;
  for (const Sample &its : sample(steps))
    all.push_back(its.magnitudes);
  if (!all.empty())
    return all;
  Parts results = getAllResults();
  compute(results, makePlan(graph.getBlock(), results, frame));
  for (size_t result = 0; result < results.size(); ++result)
    measure(result, all.emplace_back());
  return all;
}

llvm::Error Interpreter::attempt(function_ref<void(Interpreter &)> use) try {
  use(*this);
  return llvm::Error::success();
} catch (const RunError &error) {
  return llvm::createStringError(Twine(error.what()));
} catch (const std::exception &) {
  return llvm::createStringError("out of memory: the reference interpreter "
                                 "stores every tensor, in 16 bytes an element");
}

} // namespace attn::reference
