// The meaning of each op of a graph.

#include "Reference/Evaluator.h"
#include "Reference/Frame.h"
#include "Reference/Storage.h"
#include "Reference/Windows.h"

#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace mlir;
using namespace attn::graph;

namespace attn::reference {

//===----------------------------------------------------------------------===//
// Ops on an index space
//===----------------------------------------------------------------------===//

/// An operand as one row for each element of `result`, along what is summed.
static Rows getRows(const IndexSpace &space, size_t operand,
                    const DenseTensor &tensor, const DenseTensor &result,
                    const Frame &frame) {
  Extents strides(space.labels.size(), 0);
  for (auto [labels, axisStride] :
       llvm::zip_equal(space.operands[operand], tensor.strides)) {
    int64_t stride = axisStride;
    for (unsigned label : llvm::reverse(labels)) {
      strides[label] += stride;
      stride *= frame.evaluate(space.labels[label].size);
    }
  }
  Window ranges = findLabelRanges(space, result, frame);
  auto walk = [&](ArrayRef<unsigned> loops, int64_t start) {
    auto pick = [&](Index all) {
      return llvm::map_to_vector(loops, [&](unsigned i) { return all[i]; });
    };
    return enumerateOffsets(pick(ranges.shape), pick(strides), start);
  };
  int64_t first =
      dot(ranges.origin, strides) - dot(tensor.origin, tensor.strides);
  return {walk(labelsIn(space.result), first),
          walk(space.getSummedLabels(), 0)};
}

static void run(EinsumOp op, Frame &frame) {
  IndexSpace space = op.getIndexSpace();
  bool sums = !space.getSummedLabels().empty();
  DenseTensor &product = frame.define(op);
  std::vector<std::pair<const DenseTensor *, Rows>> factors;
  for (auto [i, input] : llvm::enumerate(op.getInputs()))
    factors.emplace_back(&frame[input],
                         getRows(space, i, frame[input], product, frame));

  for (auto [i, result] : llvm::enumerate(product.elements)) {
    Flagged sum = 0.0;
    for (size_t j = 0; j < factors.front().second.steps.size(); ++j) {
      Flagged term = 1.0;
      for (const auto &[tensor, rows] : factors) {
        int64_t offset = rows.starts[i] + rows.steps[j];
        term = multiply(term, tensor->getRealElement(offset));
      }
      if (!sums)
        sum = term;
      else if (!term.excluded)
        sum = addTerm(sum, term);
    }
    result = sum;
  }
}

static void run(RearrangeOp op, Frame &frame) {
  const DenseTensor &input = frame[op.getInput()];
  DenseTensor &result = frame.define(op);
  Rows sources = getRows(op.getIndexSpace(), 0, input, result, frame);
  for (auto [element, source] :
       llvm::zip_equal(result.elements, sources.starts))
    element = input.elements[source];
}

//===----------------------------------------------------------------------===//
// Ops with expressions
//===----------------------------------------------------------------------===//

static void run(MapOp op, Frame &frame) {
  ExpressionEvaluator body(op.getBody(), frame);
  DenseTensor &result = frame.define(op);
  result.forEachPosition([&](Index index, int64_t offset) {
    result.elements[offset] = body(index);
  });
}

static void run(MaskOp op, Frame &frame) {
  ExpressionEvaluator predicate(op.getPredicate(), frame);
  std::optional<ExpressionEvaluator> fill;
  if (!op.excludes())
    fill.emplace(op.getFill(), frame);
  const DenseTensor &input = frame[op.getInput()];
  DenseTensor &result = frame.define(op);
  result.forEachPosition([&](Index index, int64_t offset) {
    Flagged keeps = predicate(index), x = input.elements[offset];
    if (keeps.fault || keeps.excluded)
      x = (fill ? Flagged() : x).after(keeps);
    else if (!keeps.integer)
      x = fill ? (*fill)(index) : Flagged::makeExcluded();
    result.elements[offset] = x;
  });
}

static uint32_t mix(uint32_t x) {
  x = (x ^ x >> 16) * 0x21f0aaad;
  x = (x ^ x >> 15) * 0x735a2d97;
  return x ^ x >> 15;
}

static void run(DropoutOp op, Frame &frame) {
  Flagged given = frame.observe(ExpressionEvaluator(op.getRate(), frame)());
  double rate = roundTo(frame.getRealType(), given).real;
  uint64_t seed =
      frame.observe(ExpressionEvaluator(op.getSeed(), frame)()).integer;
  if (!(rate >= 0 && rate <= 1))
    throw RunError(describeProblem(op, "the rate is not between 0 and 1"));

  const DenseTensor &input = frame[op.getInput()];
  DenseTensor &result = frame.define(op);
  result.forEachPosition([&](Index index, int64_t offset) {
    uint32_t hash =
        mix(mix(seed) + uint32_t(seed >> 32) + mix(op.getStream().value_or(0)));
    for (int64_t axis = 0; axis < std::ssize(index); ++axis)
      if (!llvm::is_contained(op.getSharedAxes(), axis))
        hash = mix(hash + (uint32_t(index[axis]) + 1) * 0x9e3779b9);
    float uniform = float(hash >> 8) * 0x1p-24f;
    double factor = uniform >= rate ? 1 / (1.0 - rate) : 0;
    result.elements[offset] = multiply(input.getRealElement(offset), factor);
  });
}

static void run(UpdateOp op, Frame &frame) {
  ExpressionEvaluator position(op.getPosition(), frame);
  std::optional<ExpressionEvaluator> predicate;
  if (!op.getPredicate().empty())
    predicate.emplace(op.getPredicate(), frame);
  BlockArgument input = op.getUpdatedInput();
  uint32_t faults = frame.addFaults(op, input ? Value(input) : op.getTarget());

  const DenseTensor &source = frame[op.getSource()];
  DenseTensor &result = frame.define(op) = frame[op.getTarget()];
  for (Flagged &element : result.elements)
    element = element.orZero();
  source.forEachPosition([&](Index index, int64_t offset) {
    if (predicate && !frame.observe((*predicate)(index)).integer)
      return;
    Flagged place = frame.locate(result, position.evaluateAll(index), faults);
    if (place.excluded)
      return;
    frame.observe(place);
    Flagged written = source.elements[offset].orZero();
    result.elements[place.integer] =
        input ? roundTo(frame.getStorage(input.getArgNumber()), written)
              : written;
  });
}

static void run(ScatterOp op, Frame &frame) {
  ExpressionEvaluator position(op.getPosition(), frame);
  const DenseTensor &source = frame[op.getSource()];
  DenseTensor &result = frame.define(op);
  source.forEachPosition([&](Index index, int64_t offset) {
    Flagged place =
        findOffset(result, position.evaluateAll(index), /*firstFault=*/1);
    Flagged term = source.getRealElement(offset);
    if (place.excluded || place.fault || term.excluded)
      return;
    Flagged &sum = result.elements[place.integer];
    sum = addTerm(sum, term);
  });
}

static void run(StopGradientOp op, Frame &frame) {
  frame.define(op) = frame[op.getInput()];
}

//===----------------------------------------------------------------------===//
// Ops along axes
//===----------------------------------------------------------------------===//

/// Turns one row of scores into weights, and returns their log-sum-exp, their
/// maximum and their total.
static std::array<Flagged, 3> normalize(ArrayRef<Flagged *> row) {
  Flagged top = -HUGE_VAL;
  for (Flagged *score : row) {
    score->excluded |= !score->fault && score->real == -HUGE_VAL;
    if (!score->excluded)
      top = Flagged(maximum(top.real, score->real)).after(top).after(*score);
  }
  double total = 0;
  for (Flagged *score : row)
    total += score->excluded ? 0 : std::exp(score->real - top.real);
  for (Flagged *score : row)
    if (!score->excluded)
      *score = Flagged(std::exp(score->real - top.real) / total).after(top);
    else
      *score = Flagged::makeStrongZero();
  return {Flagged(top.real + std::log(total)).after(top), top,
          Flagged(total).after(top)};
}

static void run(SoftmaxOp op, Frame &frame) {
  std::vector<std::pair<DenseTensor *, Rows>> parts;
  for (auto [i, input, weights] :
       llvm::enumerate(op.getInputs(), op.getWeights())) {
    const DenseTensor &scores = frame[input];
    DenseTensor &result = frame.define(weights);
    for (auto [offset, element] : llvm::enumerate(result.elements))
      element = scores.getRealElement(offset).plain();
    parts.emplace_back(&result, result.getRows(op.getAxes(i)));
  }

  std::vector<DenseTensor *> statistics;
  for (Value result : op.getResults().drop_front(parts.size()))
    statistics.push_back(&frame.define(result));
  std::vector<Flagged *> row;
  for (size_t i = 0; i < parts.front().second.starts.size(); ++i) {
    row.clear();
    for (auto &[tensor, rows] : parts)
      for (int64_t step : rows.steps)
        row.push_back(&tensor->elements[rows.starts[i] + step]);
    std::array<Flagged, 3> found = normalize(row);
    for (auto [tensor, element] : llvm::zip(statistics, found))
      tensor->elements[i] = element;
  }
}

static Flagged getIdentity(Reduction kind, bool isReal) {
  if (kind == Reduction::Sum)
    return {};
  return isReal ? Flagged(-HUGE_VAL) : Flagged(int64_t{INT64_MIN});
}

static Flagged accumulate(Reduction kind, bool isReal, Flagged total,
                          Flagged x) {
  x = x.plain();
  if (x.excluded)
    return total;
  if (kind == Reduction::Sum && isReal)
    return addTerm(total, x);
  Flagged next = int64_t(uint64_t(total.integer) + x.integer);
  if (kind == Reduction::Max)
    next = isReal ? Flagged(maximum(total.real, x.real))
                  : Flagged(std::max(total.integer, x.integer));
  next.terms = (next.integer == x.integer ? x : total).terms;
  return next.after(total).after(x);
}

static void run(ReduceOp op, Frame &frame) {
  const DenseTensor &input = frame[op.getInput()];
  Rows rows = input.getRows(op.getAxes());
  for (auto [total, start] :
       llvm::zip_equal(frame.define(op).elements, rows.starts)) {
    total = getIdentity(op.getKind(), input.isReal);
    for (int64_t step : rows.steps)
      total = accumulate(op.getKind(), input.isReal, total,
                         input.elements[start + step]);
  }
}

static void run(ScanOp op, Frame &frame) {
  const DenseTensor &input = frame[op.getInput()];
  DenseTensor &result = frame.define(op);
  Rows rows = input.getRows(int64_t(op.getAxis()));
  if (op.getReverse())
    std::ranges::reverse(rows.steps);
  Flagged identity = getIdentity(op.getKind(), input.isReal);
  for (int64_t start : rows.starts) {
    Flagged before = identity;
    for (int64_t step : rows.steps) {
      bool begins =
          op.getSegments() &&
          frame.observe(frame[op.getSegments()].elements[start + step]).integer;
      if (begins && !op.getReverse())
        before = identity;
      Flagged after = accumulate(op.getKind(), input.isReal, before,
                                 input.elements[start + step]);
      result.elements[start + step] = op.getExclusive() ? before : after;
      before = begins && op.getReverse() ? identity : after;
    }
  }
}

/// Copies position `p` along `axis` to position `p + shift`, if there is one.
static void copyShifted(const DenseTensor &from, DenseTensor &to, int64_t axis,
                        int64_t shift) {
  Rows source = from.getRows(axis), target = to.getRows(axis);
  int64_t end = std::min(from.shape[axis], to.shape[axis] - shift);
  for (auto [sourceStart, targetStart] :
       llvm::zip_equal(source.starts, target.starts))
    for (int64_t p = std::max<int64_t>(0, -shift); p < end; ++p)
      to.elements[targetStart + target.steps[p + shift]] =
          from.elements[sourceStart + source.steps[p]];
}

static void run(SliceOp op, Frame &frame) {
  copyShifted(frame[op.getInput()], frame.define(op), op.getAxis(),
              -frame.evaluate(op.getStart()));
}

static void run(PadOp op, Frame &frame) {
  DenseTensor &result = frame.define(op);
  llvm::fill(result.elements, op.excludes() ? Flagged::makeExcluded()
                                            : readLiteral(op.getFillAttr(),
                                                          frame.getRealType()));
  copyShifted(frame[op.getInput()], result, op.getAxis(),
              frame.evaluate(op.getBefore()));
}

static void run(ConcatOp op, Frame &frame) {
  DenseTensor &result = frame.define(op);
  int64_t shift = 0;
  for (Value input : op.getInputs()) {
    copyShifted(frame[input], result, op.getAxis(), shift);
    shift += frame[input].shape[op.getAxis()];
  }
}

void run(Operation *op, Frame &frame) {
  llvm::TypeSwitch<Operation *>(op)
      .Case<EinsumOp, RearrangeOp, MapOp, MaskOp, DropoutOp, UpdateOp,
            ScatterOp, StopGradientOp, SoftmaxOp, ReduceOp, ScanOp, SliceOp,
            PadOp, ConcatOp>([&](auto known) { run(known, frame); })
      .Default([](Operation *call) {
        throw RunError(describeProblem(call, "a call has not been inlined"));
      });
}

} // namespace attn::reference
