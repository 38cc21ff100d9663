// The choices that follow from a value and what it is made of.

#include "Plan/Plan.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace attn::graph;

namespace attn::plan {

/// A chain of more ops than this is cut at its next stored value.
static constexpr int64_t deep = 32;
/// Bounds the code that inlining can make, which could double with each op.
static constexpr int64_t mostTerms = 400;
static constexpr int64_t mostFlops = 1 << 20;
/// With so many tensors to read, two readers move less memory if their value is
/// stored. Otherwise each layer of a model would add up all the earlier ones
/// again, and in a kernel of its own.
static constexpr size_t manyStreams = 3;

Costs Costs::ofCPU(int64_t cores) {
  return {.flopsPerByte = 16,
          .blockBytes = cores * (4 << 20),
          .leastRows = 64,
          .mostRows = 256,
          .mostRowsIfDeep = 512};
}

Costs Costs::ofGPU() {
  return {.flopsPerByte = 200,
          .blockBytes = 256 << 20,
          .leastRows = 128,
          .mostRows = 256,
          .mostRowsIfDeep = 512};
}

Plan::Plan(GraphOp graph, const SizeValues &constants, const Costs &costs)
    : analysis(graph), costs(costs), constants(constants) {
  for (Value input : graph.getInputs())
    entries[input].isInMemory = true;
  SmallVector<std::pair<OpResult, SmallVector<Read, 0>>, 0> matrices;
  for (Operation &op : graph.getBlock().without_terminator()) {
    SmallVector<Read, 0> reads = findReads(&op, analysis);
    for (OpResult result : op.getResults()) {
      describe(result, reads);
      if (analysis.isMatrix(result) && !isInMemory(result))
        matrices.emplace_back(result, reads);
    }
  }
  // Keeping a value makes its readers cheaper, and they were weighed before it.
  for (int round = 0; round < 2; ++round) {
    for (auto &[value, reads] : matrices)
      estimateCost(value, reads);
    for (Value value : llvm::make_first_range(matrices))
      entries[value].isKept = false;
    chooseHomesOfMatrices(graph, *this);
  }
  for (auto &[value, reads] : matrices)
    estimateCost(value, reads);
}

int64_t Plan::countPositions(const Contraction &contraction,
                             ArrayRef<unsigned> labels) const {
  constexpr int64_t large = 1024;
  SizeExpr size = contraction.space.getShape({IndexSpace::Axis(labels)})[0];
  return std::min(size.evaluate(constants).value_or(large), mostFlops);
}

void Plan::estimateCost(OpResult value, ArrayRef<Read> reads) {
  constexpr int64_t flopsPerOp = 2, flopsPerFunction = 24, flopsPerShift = 16,
                    flopsPerGather = 128;
  Entry &its = entries[value];
  std::optional<Contraction> product = Contraction::of(value);
  its.hasProducts = product.has_value();
  if (product) {
    its.flops = 2 * countPositions(*product, product->summed);
    return;
  }

  Operation *op = value.getOwner();
  auto mask = dyn_cast<MaskOp>(op);
  its.hasFill = mask && !mask.excludes();
  its.flops = 0;
  int64_t shifted = 0;
  DenseSet<std::pair<Value, size_t>> places;
  for (const Read &read : reads) {
    if (read.isOnlyTested || !places.insert({read.tensor, read.shift}).second)
      continue;
    const Entry &source = get(read.tensor);
    int64_t flops = isInMemory(read.tensor) ? 0 : source.flops;
    // Values that are read in place are mostly made from the same products.
    bool gathers = !llvm::all_of(
        read.spans, [](AxisSet span) { return llvm::popcount(span) <= 1; });
    if (read.shift)
      shifted += flops + (gathers ? flopsPerGather : flopsPerShift) *
                             analysis.isMatrix(read.tensor);
    else
      its.flops = std::max(its.flops, flops);
    if (!isInMemory(read.tensor)) {
      its.hasProducts |= source.hasProducts;
      its.hasFill |= source.hasFill;
    }
  }
  op->walk([&](Operation *inner) {
    its.flops += isa<SoftmaxOp, SigmoidOp, WeightOp>(inner) ||
                         isa<math::MathDialect>(inner->getDialect())
                     ? flopsPerFunction
                     : flopsPerOp * (inner->getNumOperands() > 1);
  });
  its.flops = std::min(its.flops + shifted, mostFlops);
}

Home Plan::getHome(Value value) const {
  if (!isInMemory(value))
    return Home::Tile;
  return analysis.lengths.arePairedIn(shapeOf(value)) ? Home::Block
                                                      : Home::Stored;
}

void Plan::describePointwise(OpResult value, ArrayRef<Read> reads,
                             Entry &its) const {
  Operation *op = value.getOwner();
  SmallVector<std::pair<Value, size_t>> places;
  bool picks = false;
  for (const Read &read : reads) {
    const Entry &source = get(read.tensor);
    bool readsSums = source.readsSums;
    its.readsSums |= readsSums;
    its.isDecidedBySums |=
        source.isDecidedBySums || (read.decides && readsSums);
    picks |= !read.isOnlyTested && analysis.isMatrix(read.tensor) &&
             analysis.isQuadratic(read.tensor);
    // Each place gets a copy of the tensor's code.
    if (llvm::is_contained(places, std::pair(read.tensor, read.shift)))
      continue;
    places.emplace_back(read.tensor, read.shift);
    its.terms += source.terms;
    if (its.streams.size() < manyStreams &&
        llvm::product_of(shapeOf(read.tensor)) ==
            llvm::product_of(shapeOf(value))) {
      if (source.isInMemory)
        its.streams.insert(read.tensor);
      else
        its.streams.insert_range(source.streams);
    }
  }
  bool callsLibrary = false;
  op->walk([&](Operation *inner) {
    ++its.terms;
    callsLibrary |= isa<math::SinOp, math::CosOp, math::PowFOp>(inner);
  });
  its.terms = std::min(its.terms, 2 * mostTerms);
  its.readsSums |= isa<SoftmaxOp>(op);

  if (analysis.mayBeExcluded(value))
    return;
  if (op->hasAttr(storedHint))
    its.reason = "it has the hint 'stored'";
  else if (picks && isa<MapOp>(op) && !analysis.isQuadratic(value) &&
           !analysis.isTiled(value) && !analysis.mayBeFaulty(value))
    its.reason = "it is a few elements of a matrix";
  else if (analysis.isMatrix(value) || analysis.isQuadratic(value))
    return;
  else if (callsLibrary)
    its.reason = "sin, cos and pow are dearer than a load";
  else if (its.streams.size() >= manyStreams && isa<MapOp>(op) &&
           analysis.getReaders(value).size() > 1 &&
           !analysis.mayBeFaulty(value))
    its.reason = "each of its readers would read several tensors for it";
  else if (its.terms > mostTerms || its.depth > 2 * deep)
    its.reason = "its code is too long to repeat";
  its.isInMemory = !its.reason.empty();
}

void Plan::describeProduct(const Contraction &product, Entry &its) const {
  const Value *large = llvm::find_if(product.operands, [&](Value operand) {
    return product.isPair() && analysis.isMatrix(operand) &&
           analysis.isQuadratic(operand) &&
           analysis.lengths.arePairedIn(shapeOf(product.result)) &&
           llvm::none_of(product.summed, [&](unsigned label) {
             return analysis.lengths.isLength(product.sizeOf(label));
           });
  });
  if (large != product.operands.end()) {
    its.reason = "it mixes the elements of " + nameOf(*large);
  } else if (!analysis.isVirtual(product.result)) {
    its.reason = analysis.isQuadratic(product.result)
                     ? "it is a sum that no tile can make by products"
                     : "it is small beside its cost";
  } else {
    its.isInMemory = false;
  }
}

void Plan::describe(OpResult value, ArrayRef<Read> reads) {
  Entry its;
  Operation *op = value.getOwner();
  std::optional<Contraction> contraction = Contraction::of(value);
  bool readsMatrix = false;
  for (const Read &read : reads) {
    its.depth = std::max(its.depth, get(read.tensor).depth + 1);
    its.level = std::max(its.level, get(read.tensor).level);
    readsMatrix |= analysis.isMatrix(read.tensor);
  }
  if (contraction || hasKernelOfItsOwn(op)) {
    its.isInMemory = its.readsSums = true;
    if (contraction)
      describeProduct(*contraction, its);
    else
      its.reason = "it takes a kernel of its own";
  } else {
    describePointwise(value, reads, its);
  }
  // A softmax and the sum of its weights are one sweep.
  bool isSweep = its.isInMemory
                     ? !contraction || !analysis.findWeighting(*contraction)
                     : isa<SoftmaxOp>(op);
  its.level += readsMatrix && isSweep;
  if (its.isInMemory) {
    its.terms = 1;
    its.isDecidedBySums = false;
    if (its.depth > deep && !isa<UpdateOp>(op)) {
      milestones.push_back(value);
      its.depth = 0;
    }
  }
  entries[value] = std::move(its);
}

std::optional<unsigned>
Plan::chooseWeights(const Contraction &contraction) const {
  if (!contraction.isPair())
    return std::nullopt;
  std::optional<Weighting> weighting = analysis.findWeighting(contraction);
  auto suits = [&](unsigned operand) {
    Value own = contraction.operands[operand];
    bool otherIsMatrix = analysis.isMatrix(contraction.operands[1 - operand]);
    bool hasWidth = !contraction.getOwnLabels(1 - operand).empty();
    if (weighting)
      return weighting->operand == operand && (hasWidth || !otherIsMatrix);
    return hasWidth && (analysis.isMatrix(own) ||
                        (analysis.mayBeExcluded(own) && !otherIsMatrix));
  };
  unsigned larger = analysis.isQuadratic(contraction.operands[1]) &&
                    !analysis.isQuadratic(contraction.operands[0]);
  for (unsigned operand : {larger, 1 - larger})
    if (suits(operand))
      return operand;
  return std::nullopt;
}

bool Plan::isMatrixProduct(const Contraction &contraction) const {
  return contraction.isTwoSided() &&
         llvm::none_of(contraction.operands, [&](Value operand) {
           return analysis.mayBeExcluded(operand);
         });
}

SmallVector<int64_t> Plan::findStoredColumns(Value value) const {
  if (!get(value).hasProducts)
    return {};
  // The rows take the side that is innermost in memory.
  int64_t rank = typeOf(value).getRank();
  return analysis.findColumns(
      value, llvm::to_vector(llvm::seq(std::max<int64_t>(rank - 1, 0))));
}

} // namespace attn::plan
