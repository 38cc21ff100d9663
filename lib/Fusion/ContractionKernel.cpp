#include "Fusion/ContractionKernel.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace attn::graph;

namespace attn::fusion {

void ContractionKernel::build() {
  weighting = analysis.findWeighting(contraction);
  std::optional<unsigned> weights = fuser.plan.chooseWeights(contraction);
  bool isAnchor = isAnchorOfItsOwn();
  if (mustBeDot() ||
      (isAnchor ? contraction.isTwoSided()
                : !weights && fuser.plan.isMatrixProduct(contraction)))
    return buildProduct();
  if (weights && !isAnchor)
    buildWeightedSum(*weights);
  else
    buildPlainReduction();
  // Each element of such a result is a short sum.
  Shape shape = shapeOf(contraction.result);
  if (analysis.lengths.arePairedIn(shape) &&
      analysis.lengths.isLength(shape.back()) &&
      kernel.axes.getOps<kernel::DotOp>().empty() &&
      (kernel.axesOf(labels[labelsIn(space.result).back()]) &
       kernel.axes.of(Role::Row)))
    kernel.keepLastRows();
}

/// Only a dot sums in the order of the dots that make the same value elsewhere.
bool ContractionKernel::mustBeDot() const {
  Value result = contraction.result;
  bool isRepeated = fuser.plan.isRepeated(result) ||
                    (result.getDefiningOp()->hasAttr(orderedHint) &&
                     analysis.isVirtual(result));
  return isRepeated && llvm::none_of(contraction.operands, [&](Value operand) {
           return analysis.mayBeExcluded(operand);
         });
}

void ContractionKernel::addAxes(function_ref<Role(unsigned)> roleOf,
                                bool withColumns) {
  auto add = [&](unsigned label, Role role) {
    labels[label] = kernel.addAxes(
        role, analysis.getFactors(space, contraction.operands, label),
        space.labels[label].name);
  };
  for (unsigned label : labelsIn(space.result))
    add(label, roleOf(label));
  if (withColumns)
    for (unsigned label : contraction.summed)
      add(label, Role::Column);
}

Indices ContractionKernel::getDestinationIndices() {
  Indices indices = KernelBuilder::select(space.result, labels);
  Value source = contraction.result;
  for (Value next : to.path) {
    if (auto rearrange = next.getDefiningOp<RearrangeOp>()) {
      IndexSpace its = rearrange.getIndexSpace();
      Indices parts = kernel.assignLabels(its, its.operands.front(), indices);
      indices = KernelBuilder::select(its.result, parts);
    } else if (auto map = next.getDefiningOp<MapOp>()) {
      ExtractOp read =
          *llvm::find_if(map.getBody().getOps<ExtractOp>(), [&](ExtractOp x) {
            return x.getTensor() == source && isPermutation(x);
          });
      Indices permuted(indices.size());
      for (auto [subscript, index] : llvm::zip(read.getSubscripts(), indices))
        permuted[cast<BlockArgument>(subscript).getArgNumber()] = index;
      indices = permuted;
    }
    source = next;
  }
  return indices;
}

void ContractionKernel::storeResult(const Expr &value) {
  inliner.define(contraction.result,
                 KernelBuilder::select(space.result, labels), {value});
  Indices indices = getDestinationIndices();
  kernel.store(inliner.getElement(to.tensor, indices), to.buffer, indices);
}

/// Leaves out the terms of elements that no reader looks at, if it can.
bool ContractionKernel::skipUnread(Element &term) {
  MaskOp mask = fuser.plan.getMask(contraction.result);
  if (!mask)
    return false;
  Indices indices = KernelBuilder::select(space.result, labels);
  Expr isRead = inliner.evaluate(mask.getPredicate(), mask, indices).value;
  if (kernel.axes.varies(isRead.getValue(), Role::Width))
    return false;
  term.live = term.live & isRead;
  return true;
}

/// A producer and a store.
void ContractionKernel::buildProduct() {
  SmallVector<unsigned> sides[] = {contraction.getOwnLabels(0),
                                   contraction.getOwnLabels(1)};
  addAxes(
      [&](unsigned label) {
        return llvm::is_contained(sides[0], label)   ? Role::Column
               : llvm::is_contained(sides[1], label) ? Role::Row
                                                     : Role::Batch;
      },
      /*withColumns=*/false);
  // The rows take the side that is innermost in the destination.
  Indices indices = getDestinationIndices();
  kernel::AxisInfo &axes = kernel.axes;
  if (!indices.empty() && !indices.back().digits.empty() &&
      axes.varies(indices.back().digits.back().value, Role::Column))
    for (Value axis : axes.getBody().getArguments())
      if (Role role = axes.getRole(axis); role != Role::Batch)
        axes.setRole(axis, role == Role::Row ? Role::Column : Role::Row);
  kernel.store(inliner.getInBody(to.tensor, indices, contraction.result),
               to.buffer, indices);
}

/// Every factor is in the body, and the consumer is a sum or a maximum.
void ContractionKernel::buildPlainReduction() {
  addAxes([](unsigned) { return Role::Row; });
  Element term{b.constant(1, b.getRealType())};
  for (auto [number, operand] : llvm::enumerate(contraction.operands)) {
    Element factor = inliner.getInBody(operand, indicesOf(number));
    term.value = term.value * toReal(b, factor.value);
    term.absorb(factor);
  }
  // If only the predicate tells some rows apart, then as batches they let each
  // tile be full or dead as a whole.
  const kernel::AxisInfo &axes = kernel.axes;
  kernel::AxisInfo::Set rows = axes.of(Role::Row),
                        predicate = axes.of(term.live.getValue());
  // So they do if the others still fill vectors, as a head's features do.
  constexpr int64_t manyRows = 32;
  Value last = rows ? axes.withRole(Role::Row).back() : Value();
  bool leavesEnough = last && !(predicate & axes.of(last)) &&
                      inliner.getProducers().empty() &&
                      getConstantIntValue(axes.getExtent(last)) >= manyRows;
  if (leavesEnough || ((rows & ~predicate) &&
                       (rows & predicate & ~axes.of(term.value.getValue()))))
    kernel.moveToBatch(Role::Row, term.live.getValue());
  kernel.check(term);
  skipUnread(term);
  if (contraction.kind == Reduction::Sum)
    storeResult(b(kernel.accumulate(Combiner::Sum, term).getTotal()));
  else
    storeResult(b(kernel.accumulate(Combiner::Max, term).getMax()));
}

void ContractionKernel::buildWeightedSum(unsigned weights) {
  unsigned values = 1 - weights;
  addAxes([&](unsigned label) {
    return contraction.isIn(label, values) && !contraction.isIn(label, weights)
               ? Role::Width
               : Role::Row;
  });
  Element value =
      inliner.getElement(contraction.operands[values], indicesOf(values));
  value.value = select(value.live, toReal(b, value.value), 0.0);
  // Heads that only repeat their values stay rows, and share one read.
  kernel.moveToBatch(Role::Row, value.value.getValue());
  for (const FaultTest &fault : value.faults)
    kernel.moveToBatch(Role::Row, fault.condition.getValue());
  // All of a value's width shares one weight, so it cannot be excluded in part.
  kernel.moveToBatch(Role::Width, value.live.getValue());
  IndexSpace::Axis width = contraction.getOwnLabels(values);
  kernel.noteProducts(space.getShape({width}).front());
  if (weighting && buildSoftmaxSum(*weighting, value))
    return;

  Element term =
      inliner.getInBody(contraction.operands[weights], indicesOf(weights));
  term.absorb(value);
  kernel.check(term);
  bool isWhole = !skipUnread(term);
  auto sums =
      kernel.accumulate(Combiner::Sum, term, {}, value.value.getValue());
  if (isWhole && value.live.is(true))
    shareTotal(weights, b(sums.getTotal()));
  storeResult(b(sums.getWeighted()));
}

/// Gives the sum of the weights to an op that would otherwise sweep for it.
void ContractionKernel::shareTotal(unsigned weights, const Expr &total) {
  Value tensor = contraction.operands[weights];
  for (Operation *reader : analysis.getReaders(tensor)) {
    std::optional<Contraction> sum = reader->getNumResults() == 1
                                         ? Contraction::of(reader->getResult(0))
                                         : std::nullopt;
    if (!sum || sum->operands.size() != 1 || sum->kind != Reduction::Sum ||
        !typeOf(sum->result).getComputeType().isF32() ||
        fuser.stored.contains(sum->result))
      continue;
    Indices its = kernel.assignLabels(sum->space, sum->space.operands.front(),
                                      indicesOf(weights));
    Indices kept = KernelBuilder::select(sum->space.result, its);
    if (!kernel.coversExactly(kept, outerAxes()) ||
        !kernel.coversExactly(its, outerAxes() | kernel.axes.of(Role::Column)))
      continue;
    Buffer buffer = fuser.allocateFor(sum->result);
    kernel.store({total}, buffer, kept);
    inliner.define(sum->result, kept, {total});
    fuser.stored.try_emplace(sum->result, buffer);
    return;
  }
}

void Fuser::emitContraction(const Contraction &contraction,
                            const Destination &to) {
  bool isOutermost = inProgress.insert(contraction.result).second;
  emitKernel(Form::Sweep, contraction.result, [&](Inliner &inliner) {
    ContractionKernel(*this, inliner, contraction, to).build();
  });
  if (isOutermost)
    inProgress.erase(contraction.result);
}

/// Emits the first product downstream of `source` that `shares` accepts, for
/// the sake of what its sweep finds along the way.
void Fuser::emitSweepThatShares(
    Value source, function_ref<bool(const Contraction &)> shares) {
  SetVector<Value> reached;
  reached.insert(source);
  for (size_t i = 0; i < reached.size(); ++i) {
    for (Operation *reader : analysis.getReaders(reached[i])) {
      if (isa<RearrangeOp, DropoutOp, StopGradientOp, MapOp>(reader))
        reached.insert(reader->getResult(0));
      if (!isa<EinsumOp>(reader))
        continue;
      std::optional<Contraction> product =
          Contraction::of(reader->getResult(0));
      if (product && product->isPair() && plan.isInMemory(product->result) &&
          !inProgress.contains(product->result) && shares(*product)) {
        getStored(product->result);
        return;
      }
    }
  }
}

} // namespace attn::fusion
