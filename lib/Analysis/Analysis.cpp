#include "Analysis/Analysis.h"

#include "Graph/Exclusion.h"
#include "Graph/Ranges.h"

using namespace mlir;

namespace attn::graph {

Analysis::Analysis(GraphOp graph) : lengths(graph) {
  for (Value input : graph.getInputs())
    describe(input);
  for (Operation &op : graph.getBlock())
    add(&op);
}

void Analysis::add(Operation *op) {
  for (Value read : getReadTensors(op))
    facts[read].readers.push_back(op);
  for (Value result : op->getResults())
    describe(result);
}

bool Analysis::isQuadratic(Value value) const {
  std::optional<Contraction> contraction = Contraction::of(value);
  auto isLong = [&](unsigned side) {
    return llvm::any_of(contraction->getOwnLabels(side), [&](unsigned label) {
      return contraction->sizeOf(label) != 1;
    });
  };
  return (contraction && isVirtual(value) && isLong(0) && isLong(1)) ||
         lengths.arePairedIn(shapeOf(value));
}

void Analysis::describeContraction(const Contraction &contraction,
                                   Facts &its) const {
  // What takes scores away is a consumer, whatever its own shape.
  bool isScores = lengths.isUsedAsScores(contraction.result);
  bool consumes = llvm::any_of(contraction.operands,
                               [&](Value x) { return get(x).isScores; }) ||
                  (!isScores && findWeighting(contraction));
  its.isMatrix = its.isVirtual = contraction.getVirtualHint().value_or(
      !consumes && lengths.spanResultOf(contraction));
  its.isScores = its.isVirtual && isScores;
  if (!its.isVirtual)
    return;
  for (const IndexSpace::Axis &axis : contraction.space.result) {
    uint8_t &sides = its.sides.emplace_back(0);
    for (unsigned label : axis)
      sides |= contraction.isIn(label, 0) == contraction.isIn(label, 1) ? Shared
               : contraction.isIn(label, 0)                             ? Left
                                                                        : Right;
  }
}

Analysis::Sides Analysis::inheritSides(OpResult value) const {
  Operation *op = value.getOwner();
  Sides sides(typeOf(value).getRank(), 0);
  // A reshape can put both sides on one axis. Any other source says more.
  auto keepsSidesApart = [&](Value source) {
    return isTiled(source) &&
           llvm::none_of(get(source).sides, [](uint8_t side) {
             return (side & Left) && (side & Right);
           });
  };
  bool hasSidesApart = llvm::any_of(getReadTensors(op), keepsSidesApart);
  auto givesSides = [&](Value source) {
    return hasSidesApart ? keepsSidesApart(source) : isTiled(source);
  };
  if (std::optional<IndexSpace> space = getIndexSpace(op)) {
    for (auto [operand, axes] : llvm::zip(op->getOperands(), space->operands)) {
      if (!givesSides(operand) || llvm::product_of(shapeOf(operand)) !=
                                      llvm::product_of(shapeOf(value)))
        continue;
      for (auto [side, from] : llvm::zip(get(operand).sides, axes))
        for (auto [own, to] : llvm::zip(sides, space->result))
          if (std::ranges::find_first_of(from, to) != from.end())
            own |= side;
      return sides;
    }
  } else if (auto map = dyn_cast<MapOp>(op)) {
    for (auto read : map.getBody().getOps<ExtractOp>()) {
      if (!givesSides(read.getTensor()) || !isPermutation(read))
        continue;
      for (auto [side, index] :
           llvm::zip(get(read.getTensor()).sides, read.getSubscripts()))
        sides[cast<BlockArgument>(index).getArgNumber()] = side;
      return sides;
    }
  } else {
    for (Value source : isa<ConcatOp, PadOp, SliceOp>(op)
                            ? SmallVector<Value>(op->getOperands())
                            : getElementwiseSources(value))
      if (givesSides(source))
        return get(source).sides;
  }
  return {};
}

SmallVector<int64_t>
Analysis::findColumns(Value value,
                      std::optional<ArrayRef<int64_t>> among) const {
  const Sides &sides = get(value).sides;
  auto countWith = [&](Side side) -> size_t {
    return llvm::count_if(sides, [&](uint8_t its) { return its & side; });
  };
  SmallVector<int64_t> best;
  if (countWith(Left) == 0 || countWith(Right) == 0)
    return best;
  for (Side side : {Right, Left}) {
    SmallVector<int64_t> columns;
    for (int64_t axis = 0; axis < std::ssize(sides); ++axis)
      if (sides[axis] == side && (!among || llvm::is_contained(*among, axis)))
        columns.push_back(axis);
    // What a side leaves out would have to be a batch.
    if (columns.size() == countWith(side))
      return columns;
    if (best.empty())
      best = columns;
  }
  return best;
}

void Analysis::describePointwise(OpResult value, Facts &its) const {
  Operation *op = value.getOwner();
  for (Value read : getReadTensors(op)) {
    its.isMatrix |= isMatrix(read);
    its.isScores |= get(read).isScores;
    its.mayBeFaulty |= mayBeFaulty(read);
  }
  for (Region &expression : op->getRegions())
    its.mayBeFaulty |= !Ranges(expression, shapeOf(value)).areReadsInRange();
  its.mayExclude = graph::mayBeExcluded(
      value, [&](Value read) { return mayBeExcluded(read); });
  if (auto softmax = dyn_cast<SoftmaxOp>(op)) {
    // A part with no axes of its own has one weight for each row.
    its.isMatrix = softmax.isWeights(value) &&
                   (!softmax.getAxes(value.getResultNumber()).empty() ||
                    isMatrix(op->getOperand(value.getResultNumber())));
    its.isScores &= its.isMatrix;
  }

  if (op->hasAttr(storedHint) && !its.mayExclude)
    its.isMatrix = its.isScores = false;
  else
    its.sides = inheritSides(value);
}

void Analysis::describe(Value value) {
  Facts its;
  Operation *op = value.getDefiningOp();
  bool isSum = isa_and_nonnull<ScanOp, ScatterOp>(op);
  if (std::optional<Contraction> contraction = Contraction::of(value)) {
    describeContraction(*contraction, its);
    isSum = !its.isVirtual;
  } else if (op && !hasKernelOfItsOwn(op)) {
    describePointwise(cast<OpResult>(value), its);
  }
  its.isMatrix |= isSum && lengths.arePairedIn(shapeOf(value));

  for (const SizeExpr &size : shapeOf(value))
    its.factors.push_back({size});
  if (op && !isSum && !isa<UpdateOp>(op) && !op->hasAttr(storedHint))
    findFactors(cast<OpResult>(value), its);
  facts[value] = std::move(its);
}

SmallVector<SizeExpr> Analysis::getFactors(const IndexSpace &space,
                                           ValueRange operands,
                                           unsigned label) const {
  for (auto [operand, axes] : llvm::zip(operands, space.operands))
    for (auto [number, axis] : llvm::enumerate(axes))
      if (axis.size() == 1 && axis[0] == label &&
          getFactors(operand, number).size() > 1)
        return getFactors(operand, number);
  return {space.labels[label].size};
}

void Analysis::findFactors(OpResult value, Facts &its) const {
  /// Merging again and again must not use up a kernel's axes.
  constexpr size_t factorLimit = 4;

  ArrayRef<SizeExpr> shape = shapeOf(value);
  Operation *op = value.getOwner();
  auto inherit = [&](size_t axis, Value from, size_t fromAxis) {
    if (its.factors[axis].size() == 1 && shapeOf(from)[fromAxis] == shape[axis])
      its.factors[axis] = getFactors(from, fromAxis);
  };
  if (std::optional<IndexSpace> space = getIndexSpace(op)) {
    for (auto [whole, axis] : llvm::zip(its.factors, space->result)) {
      SmallVector<SizeExpr> factors;
      for (unsigned label : axis)
        factors.append(getFactors(*space, op->getOperands(), label));
      if (factors.size() <= factorLimit)
        whole = std::move(factors);
    }
  } else if (auto map = dyn_cast<MapOp>(op)) {
    for (auto read : map.getBody().getOps<ExtractOp>())
      for (auto [fromAxis, subscript] : llvm::enumerate(read.getSubscripts()))
        if (auto index = dyn_cast<BlockArgument>(subscript))
          inherit(index.getArgNumber(), read.getTensor(), fromAxis);
  } else if (size_t number = value.getResultNumber();
             number < op->getNumOperands()) {
    for (size_t axis = 0; axis < shape.size(); ++axis)
      inherit(axis, op->getOperand(number), axis);
  }
}

bool dependsOn(Value value, Value source) {
  Operation *first = source.getDefiningOp();
  SetVector<Value> reached;
  reached.insert(value);
  for (size_t i = 0; i < reached.size(); ++i)
    if (Operation *op = reached[i].getDefiningOp();
        op && (!first || first->isBeforeInBlock(op)))
      reached.insert_range(getReadTensors(op));
  return reached.contains(source);
}

} // namespace attn::graph
