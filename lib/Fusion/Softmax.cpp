// How a softmax is fused. A contraction that is linear in the weights and sums
// over just the softmax's axes takes one sweep, which keeps a running maximum
// and total. Any other use computes each weight from its score and those two
// statistics, which an earlier sweep has stored.

#include "Codegen/Math.h"
#include "Fusion/ContractionKernel.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace attn::graph;

namespace attn::fusion {

static Indices getKeptIndices(SoftmaxOp op, unsigned input,
                              ArrayRef<Index> indices) {
  return dropAxes(Indices(indices), op.getAxes(input));
}

static Expr inverseOfTotal(const Expr &total) {
  return attn::select(equal(total, 0.0), 0.0, 1.0 / total);
}

static Expr logSumExp(Emitter &b, const Expr &max, const Expr &total) {
  return max + b.make<math::LogOp>(total);
}

/// Where a score is -inf whatever its dots give. That excludes its weight, and
/// is all that a check can know, since checks run ahead of the sweep.
static Expr isSurelyLowest(KernelBuilder &kernel, const Expr &score,
                           int levels = 6) {
  auto hasDot = [&](Value x) { return kernel.axes.uses<kernel::DotOp>(x); };
  if (!hasDot(score.getValue()))
    return equal(score, -INFINITY);
  Operation *op = score.getValue().getDefiningOp();
  auto operand = [&](unsigned number) {
    return isSurelyLowest(kernel, kernel.b(op->getOperand(number)), levels - 1);
  };
  if (levels > 0 && isa<arith::AddFOp>(op))
    return operand(0) | operand(1);
  if (levels > 0 && isa<arith::SelectOp>(op) && !hasDot(op->getOperand(0))) {
    Expr condition = kernel.b(op->getOperand(0));
    return (condition & operand(1)) | ((!condition) & operand(2));
  }
  return false;
}

Expr Inliner::isLowest(const Expr &score) {
  Expr exactly = equal(score, -INFINITY);
  if (!kernel.axes.uses<kernel::DotOp>(score.getValue()))
    return exactly;
  return kernel.onlyInChecks(isSurelyLowest(kernel, score), exactly);
}

//===----------------------------------------------------------------------===//
// One sweep, for a contraction that is linear in the weights
//===----------------------------------------------------------------------===//

WeightedPosition Inliner::follow(const Weighting &weighting, Indices indices,
                                 bool wantsFactor) {
  llvm::SaveAndRestore enter(inBody, true);
  Element factor;
  auto multiplyBy = [&](const Element &other) {
    factor.value =
        factor.value.isNull() ? other.value : factor.value * other.value;
    factor.absorb(other);
  };
  for (auto [step, op] : llvm::enumerate(weighting.path)) {
    if (wantsFactor)
      kernel.noteFused(op->getResult(0));
    if (auto rearrange = dyn_cast<RearrangeOp>(op)) {
      indices = throughRearrange(rearrange, indices);
    } else if (auto dropout = dyn_cast<DropoutOp>(op)) {
      if (wantsFactor)
        multiplyBy({dropoutFactor(dropout, indices)});
    } else if (auto map = dyn_cast<MapOp>(op)) {
      // The map is linear in the weights, so a weight of 1 gives the factor.
      Region &body = map.getBody();
      Value source = step + 1 < weighting.path.size()
                         ? weighting.path[step + 1]->getResult(0)
                         : Value(weighting.weights);
      ExtractOp read =
          *llvm::find_if(body.getOps<ExtractOp>(),
                         [&](ExtractOp x) { return x.getTensor() == source; });
      if (wantsFactor)
        multiplyBy(evaluate(body, op->getResult(0), indices, /*unit=*/read));
      indices = llvm::map_to_vector<4>(read.getSubscripts(), [&](Value index) {
        return indices[cast<BlockArgument>(index).getArgNumber()];
      });
    }
  }
  return {indices, factor};
}

/// Online softmax, if the contraction sums over just the softmax's axes.
bool ContractionKernel::buildSoftmaxSum(const Weighting &found,
                                        const Element &value) {
  SoftmaxOp softmax = found.getSoftmax();
  unsigned input = found.weights.getResultNumber();
  auto [indices, factor] =
      inliner.follow(found, indicesOf(found.operand), /*wantsFactor=*/true);
  Indices kept = getKeptIndices(softmax, input, indices);
  Indices over = llvm::map_to_vector<4>(
      softmax.getAxes(input),
      [&indices = indices](int64_t axis) { return indices[axis]; });
  if (!kernel.coversExactly(over, kernel.axes.of(Role::Column)) ||
      !kernel.coversExactly(kept, outerAxes()))
    return false;

  Element score = inliner.getInBody(softmax.getInputs()[input], indices);
  score.value = toReal(b, score.value);
  kernel.check(score);
  Element product{{}, score.live & !isSurelyLowest(kernel, score.value)};
  product.absorb(factor);
  product.absorb(value);
  kernel.check(product);
  kernel.noteFused(found.weights);
  if (!factor.value.isNull())
    factor.value = select(value.live, factor.value, 0.0);
  auto sums =
      kernel.accumulate(Combiner::Softmax, score, factor.value.getValue(),
                        value.value.getValue());
  Expr weighted = b(sums.getWeighted()), max = b(sums.getMax()),
       total = b(sums.getTotal());

  Statistics statistics = fuser.allocateStatistics(softmax, input);
  kernel.store({max}, statistics.max, kept);
  kernel.store({total}, statistics.total, kept);
  bool isJoint = softmax.getInputs().size() > 1;
  if (Value lse = softmax.getLogSumExp(); lse && !isJoint) {
    Element element{logSumExp(b, max, total)};
    inliner.define(lse, kept, element);
    for (auto [number, output] : llvm::enumerate(fuser.graph.getOutputs())) {
      const Buffer &buffer = fuser.function.getResult(number);
      if (output == lse && !fuser.graph.getSummedAxes(number) &&
          !fuser.writtenResults.contains(buffer.memref)) {
        kernel.store(element, buffer, kept);
        fuser.writtenResults.insert(buffer.memref);
      }
    }
  }
  storeResult(isJoint ? weighted : weighted * inverseOfTotal(total));

  fuser.statistics.try_emplace(found.weights, statistics);
  if (isJoint)
    fuser.partials.emplace(contraction.result.getAsOpaquePointer(), found);
  return true;
}

/// One part of a joint softmax is stored relative to its own largest score.
Expr Inliner::getShare(const Contraction &contraction, const Weighting &partial,
                       Indices labels) {
  const IndexSpace &space = contraction.space;
  for (unsigned label : contraction.summed)
    labels[label] = kernel.makeIndex(0, contraction.sizeOf(label), true);
  SoftmaxOp op = partial.getSoftmax();
  unsigned input = partial.weights.getResultNumber();
  Indices at = KernelBuilder::select(space.operands[partial.operand], labels);
  Indices kept = getKeptIndices(
      op, input, follow(partial, at, /*wantsFactor=*/false).indices);
  Normalizer all = normalize(op, kept);
  Expr ownMax = kernel.load(fuser.getStatistics(op, input).max, kept);
  return softmaxWeight(b, ownMax, all.max) * inverseOfTotal(all.total);
}

//===----------------------------------------------------------------------===//
// Weights from statistics
//===----------------------------------------------------------------------===//

Statistics Fuser::allocateStatistics(SoftmaxOp op, unsigned input) {
  Shape shape =
      dropAxes(Shape(shapeOf(op.getInputs()[input])), op.getAxes(input));
  std::string name = nameOf(op.getResult(input)),
              reason = "each weight is found again from it";
  return {function.allocate({"max of " + name, shape, reason},
                            function.getRealType()),
          function.allocate({"total of " + name, shape, reason},
                            function.getRealType())};
}

Statistics Fuser::getStatistics(SoftmaxOp op, unsigned input) {
  Value weights = op.getResult(input);
  if (!statistics.contains(weights))
    emitSweepThatShares(weights, [&](const Contraction &product) {
      std::optional<Weighting> weighting = analysis.findWeighting(product);
      return weighting && weighting->weights == weights;
    });
  if (auto found = statistics.find(weights); found != statistics.end())
    return found->second;

  Statistics buffers = allocateStatistics(op, input);
  Value scores = op.getInputs()[input];
  emitKernel(Form::Sweep, weights, [&](Inliner &inliner) {
    KernelBuilder &kernel = inliner.kernel;
    Indices indices = addAxesOf(kernel, scores, op.getAxes(input));
    Element score = inliner.getInBody(scores, indices);
    kernel.check(score);
    kernel.noteFused(weights);
    auto sums = kernel.accumulate(Combiner::Softmax, score);
    Indices kept = getKeptIndices(op, input, indices);
    kernel.store({kernel.b(sums.getMax())}, buffers.max, kept);
    kernel.store({kernel.b(sums.getTotal())}, buffers.total, kept);
  });
  return statistics[weights] = buffers;
}

Inliner::Normalizer Inliner::normalize(SoftmaxOp op, ArrayRef<Index> kept) {
  SmallVector<Normalizer> parts;
  for (auto [number, input] : llvm::enumerate(op.getInputs())) {
    if (op.getAxes(number).empty() && !fuser.analysis.mayBeFaulty(input)) {
      Element score = getElement(input, kept);
      Expr value = attn::select(score.live, toReal(b, score.value), -INFINITY);
      parts.push_back({value, softmaxWeight(b, value, value)});
    } else {
      Statistics stored = fuser.getStatistics(op, number);
      parts.push_back(
          {kernel.load(stored.max, kept), kernel.load(stored.total, kept)});
    }
  }
  if (parts.size() == 1)
    return parts.front();
  Normalizer all{parts.front().max, b.constant(0.0, b.getRealType())};
  for (const Normalizer &part : llvm::drop_begin(parts))
    all.max = max(all.max, part.max);
  for (const Normalizer &part : parts)
    all.total = all.total + part.total * softmaxWeight(b, part.max, all.max);
  return all;
}

Element Inliner::softmax(OpResult result, ArrayRef<Index> indices) {
  auto op = cast<SoftmaxOp>(result.getOwner());
  if (!op.isWeights(result)) {
    Normalizer all = normalize(op, indices);
    if (result == op.getLogSumExp())
      return {logSumExp(b, all.max, all.total)};
    return {result == op.getMax() ? all.max : all.total};
  }
  unsigned input = result.getResultNumber();
  Expr unknown = isProbe ? makeUnknown(result).value : Expr();
  Normalizer all = isProbe ? Normalizer{unknown, unknown}
                           : normalize(op, getKeptIndices(op, input, indices));
  Element weight = lookUp(op.getInputs()[input], indices);
  Expr score = toReal(b, weight.value);
  weight.live = weight.live & !isLowest(score);
  weight.value = weightAgain(b, score, all.max) * inverseOfTotal(all.total);
  // The sweep that found the statistics has checked these scores.
  if (!op.getAxes(input).empty())
    weight.faults.clear();
  return weight;
}

} // namespace attn::fusion
