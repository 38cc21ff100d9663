#include "Fusion/Analysis.h"

#include "Fusion/Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace attn::graph;

namespace attn::fusion {

//===----------------------------------------------------------------------===//
// Contraction
//===----------------------------------------------------------------------===//

std::optional<Contraction> Contraction::of(Value value) {
  Contraction contraction;
  contraction.result = value;
  IndexSpace &space = contraction.space;
  if (auto einsum = value.getDefiningOp<EinsumOp>()) {
    contraction.operands = einsum.getInputs();
    space = einsum.getIndexSpace();
  } else if (auto reduce = value.getDefiningOp<ReduceOp>()) {
    contraction.operands = {reduce.getInput()};
    contraction.kind = reduce.getKind();
    space.operands.emplace_back();
    for (auto [axis, size] : llvm::enumerate(shapeOf(reduce.getInput()))) {
      IndexSpace::Axis label{static_cast<unsigned>(axis)};
      space.labels.push_back({reduce.getLabels()[axis], size});
      space.operands[0].push_back(label);
      if (!llvm::is_contained(reduce.getAxes(), static_cast<int64_t>(axis)))
        space.result.push_back(label);
    }
  }
  contraction.summed = space.getSummedLabels();
  if (contraction.summed.empty() && !value.getDefiningOp<ReduceOp>())
    return std::nullopt;
  return contraction;
}

bool Contraction::isIn(unsigned label, unsigned operand) const {
  return llvm::any_of(space.operands[operand], [&](const IndexSpace::Axis &x) {
    return llvm::is_contained(x, label);
  });
}

SmallVector<unsigned> Contraction::getOwnLabels(unsigned operand) const {
  SmallVector<unsigned> own;
  for (const IndexSpace::Axis &axis : space.result)
    for (unsigned label : axis)
      if (isIn(label, operand) && !isIn(label, 1 - operand))
        own.push_back(label);
  return own;
}

bool isPermutation(ExtractOp read) {
  Operation *map = read->getParentOp();
  ArrayRef<Size> shape = shapeOf(map->getResult(0));
  llvm::SmallDenseSet<Value> seen;
  for (auto [subscript, size] :
       llvm::zip(read.getSubscripts(), shapeOf(read.getTensor()))) {
    auto index = dyn_cast<BlockArgument>(subscript);
    if (!index || !seen.insert(index).second ||
        size != shape[index.getArgNumber()])
      return false;
  }
  return seen.size() == shape.size();
}

//===----------------------------------------------------------------------===//
// Features and lengths
//===----------------------------------------------------------------------===//

/// A feature is an axis that einsums find innermost: a head size or a model
/// width. One that some einsum carries through from further out is a batch or a
/// length instead, unless another sums over it as two rows' dot product.
void Analysis::findFeatures(GraphOp graph) {
  SmallVector<Size> innermost, carried, dotted, lengths;
  graph.walk([&](SoftmaxOp softmax) {
    for (auto [i, input] : llvm::enumerate(softmax.getInputs()))
      for (int64_t axis : softmax.getAxes(i))
        lengths.push_back(shapeOf(input)[axis]);
  });
  graph.walk([&](MaskOp mask) {
    for (BlockArgument index : mask.getPredicate().getArguments())
      if (!llvm::all_of(index.getUsers(), llvm::IsaPred<ExtractOp>))
        lengths.push_back(shapeOf(mask.getInput())[index.getArgNumber()]);
  });
  graph.walk([&](EinsumOp einsum) {
    IndexSpace space = einsum.getIndexSpace();
    SmallVector<unsigned> summed = space.getSummedLabels(), lastLabels;
    for (const IndexSpace::Axes &axes : space.operands) {
      SmallVector<unsigned> labels;
      for (const IndexSpace::Axis &axis : axes)
        llvm::append_range(labels, axis);
      if (labels.empty() || summed.empty())
        continue;
      lastLabels.push_back(labels.pop_back_val());
      innermost.push_back(space.labels[lastLabels.back()].size);
      for (unsigned label : labels)
        if (!llvm::is_contained(summed, label))
          carried.push_back(space.labels[label].size);
    }
    if (lastLabels.size() > 1 && llvm::all_equal(lastLabels) &&
        llvm::is_contained(summed, lastLabels[0]))
      dotted.push_back(innermost.back());
  });

  for (const Size &size : innermost)
    if (!llvm::is_contained(lengths, size) &&
        (!llvm::is_contained(carried, size) ||
         llvm::is_contained(dotted, size)))
      features.push_back(size);
  for (const Size &size : lengths)
    lengthSymbols.merge(size.symbols());
}

std::set<std::string> Analysis::getFeatureSymbols() const {
  std::set<std::string> symbols;
  auto isLength = [&](const std::string &symbol) {
    return symbol == Size::leading || lengthSymbols.contains(symbol);
  };
  for (const Size &size : features)
    if (llvm::none_of(size.symbols(), isLength))
      symbols.merge(size.symbols());
  return symbols;
}

std::set<std::string> findFeatureSymbols(GraphOp graph) {
  return Analysis(graph).getFeatureSymbols();
}

bool Analysis::pairsLengths(ArrayRef<Size> shape) const {
  return llvm::any_of(virtualPairs, [&](const std::pair<Size, Size> &pair) {
    return llvm::is_contained(shape, pair.first) &&
           llvm::count(shape, pair.second) > (pair.first == pair.second);
  });
}

//===----------------------------------------------------------------------===//
// Values
//===----------------------------------------------------------------------===//

Analysis::Analysis(GraphOp graph) {
  findFeatures(graph);
  for (Value input : graph.getInputs())
    describe(input);
  for (auto einsum : graph.getBlock().getOps<EinsumOp>()) {
    std::optional<Contraction> contraction = Contraction::of(einsum);
    if (!contraction || !contraction->isPair())
      continue;
    SmallVector<Size> sides[2];
    for (unsigned side : {0, 1})
      for (unsigned label : contraction->getOwnLabels(side))
        sides[side].push_back(contraction->space.labels[label].size);
    bool isVirtual = !(sides[0].empty() && sides[1].empty()) &&
                     llvm::none_of(llvm::concat<Size>(sides[0], sides[1]),
                                   [&](const Size &size) {
                                     return llvm::is_contained(features, size);
                                   });
    facts[einsum].isVirtual = isVirtual;
    if (isVirtual && !sides[0].empty() && !sides[1].empty())
      virtualPairs.emplace_back(sides[0].back(), sides[1].back());
  }
  for (Operation &op : graph.getBlock()) {
    for (Value read : getReadTensors(&op))
      if (!llvm::is_contained(facts[read].readers, &op))
        facts[read].readers.push_back(&op);
    for (Value result : op.getResults())
      describe(result);
  }
}

void Analysis::describe(Value value) {
  /// Bounds the code that inlining can make, which could otherwise double with
  /// each op.
  constexpr int64_t inliningLimit = 400;

  Facts its = facts.lookup(value);
  Operation *op = value.getDefiningOp();
  if (std::optional<Contraction> contraction = Contraction::of(value)) {
    // What takes a matrix away is a consumer, whatever its own shape.
    its.isVirtual &= !findWeighting(*contraction);
    its.isMatrix = its.isVirtual;
  } else if (op && !isa<ScanOp, UpdateOp>(op)) {
    for (Value read : getReadTensors(op)) {
      its.isMatrix |= isMatrix(read);
      its.mayExclude |= mayBeExcluded(read);
      its.cost = std::min(its.cost + get(read).cost, 2 * inliningLimit);
    }
    bool callsLibrary = false;
    op->walk([&](Operation *inner) {
      ++its.cost;
      callsLibrary |= isa<math::SinOp, math::CosOp, math::PowFOp>(inner);
    });
    if (auto mask = dyn_cast<MaskOp>(op))
      its.mayExclude |= mask.excludes();
    if (auto pad = dyn_cast<PadOp>(op))
      its.mayExclude |= pad.excludes();
    if (auto softmax = dyn_cast<SoftmaxOp>(op))
      its.isMatrix = its.mayExclude = value != softmax.getLogSumExp();

    its.isStored = (callsLibrary || its.cost > inliningLimit) &&
                   !its.isMatrix && !its.mayExclude &&
                   !pairsLengths(shapeOf(value));
    if (its.isStored)
      its.cost = 1;
  }
  findFactors(value, its);
  facts[value] = std::move(its);
}

SmallVector<Size> Analysis::getFactors(const IndexSpace &space,
                                       ValueRange operands,
                                       unsigned label) const {
  for (auto [operand, axes] : llvm::zip(operands, space.operands))
    for (auto [number, axis] : llvm::enumerate(axes))
      if (axis.size() == 1 && axis[0] == label &&
          getFactors(operand, number).size() > 1)
        return getFactors(operand, number);
  return {space.labels[label].size};
}

void Analysis::findFactors(Value value, Facts &its) const {
  ArrayRef<Size> shape = shapeOf(value);
  for (const Size &size : shape)
    its.factors.push_back({size});
  Operation *op = value.getDefiningOp();
  if (!op || its.isStored || isa<ScanOp, UpdateOp>(op) ||
      (Contraction::of(value) && !its.isVirtual))
    return;

  auto inherit = [&](size_t axis, Value from, size_t fromAxis) {
    if (its.factors[axis].size() == 1 && shapeOf(from)[fromAxis] == shape[axis])
      its.factors[axis] = getFactors(from, fromAxis);
  };
  if (isa<EinsumOp, RearrangeOp>(op)) {
    IndexSpace space = isa<EinsumOp>(op)
                           ? cast<EinsumOp>(op).getIndexSpace()
                           : cast<RearrangeOp>(op).getIndexSpace();
    for (auto [factors, axis] : llvm::zip(its.factors, space.result)) {
      factors.clear();
      for (unsigned label : axis)
        factors.append(getFactors(space, op->getOperands(), label));
    }
  } else if (auto map = dyn_cast<MapOp>(op)) {
    for (auto read : map.getBody().getOps<ExtractOp>())
      for (auto [fromAxis, subscript] : llvm::enumerate(read.getSubscripts()))
        if (auto index = dyn_cast<BlockArgument>(subscript))
          inherit(index.getArgNumber(), read.getTensor(), fromAxis);
  } else if (size_t number = cast<OpResult>(value).getResultNumber();
             number < op->getNumOperands()) {
    for (size_t axis = 0; axis < shape.size(); ++axis)
      inherit(axis, op->getOperand(number), axis);
  }
}

bool Analysis::dependsOn(Value value, Value source) const {
  SetVector<Value> reached;
  reached.insert(value);
  for (size_t i = 0; i < reached.size(); ++i)
    if (Operation *op = reached[i].getDefiningOp())
      reached.insert_range(getReadTensors(op));
  return reached.contains(source);
}

/// The tensors that `op` is linear in and takes each element of once.
static SmallVector<Value> getLinearOperands(Operation *op) {
  if (isa<RearrangeOp, DropoutOp>(op))
    return {op->getOperand(0)};
  SmallVector<Value> linear;
  auto map = dyn_cast<MapOp>(op);
  if (!map)
    return linear;
  SmallVector<Value> factors{getYielded(map.getBody()).front()};
  while (!factors.empty()) {
    Operation *inner = factors.pop_back_val().getDefiningOp();
    if (auto read = dyn_cast_if_present<ExtractOp>(inner)) {
      if (isPermutation(read) &&
          llvm::count_if(map.getBody().getOps<ExtractOp>(),
                         [&](ExtractOp x) {
                           return x.getTensor() == read.getTensor();
                         }) == 1 &&
          read->hasOneUse())
        linear.push_back(read.getTensor());
    } else if (isa_and_nonnull<arith::MulFOp, arith::DivFOp>(inner)) {
      llvm::append_range(factors, inner->getOperands().take_front(
                                      isa<arith::MulFOp>(inner) ? 2 : 1));
    }
  }
  return linear;
}

std::optional<Weighting>
Analysis::findWeighting(const Contraction &contraction) const {
  if (!contraction.isPair())
    return std::nullopt;
  for (unsigned operand : {0, 1}) {
    Weighting found{operand, {}, {}};
    Value value = contraction.operands[operand];
    SmallVector<Value> others{contraction.operands[1 - operand]};
    while (value && value.getDefiningOp() &&
           !value.getDefiningOp<SoftmaxOp>()) {
      Operation *op = found.path.emplace_back(value.getDefiningOp());
      SmallVector<Value> linear = getLinearOperands(op);
      auto *next = llvm::find_if(linear, [&](Value x) { return isMatrix(x); });
      value = next == linear.end() ? Value() : *next;
      llvm::copy_if(getReadTensors(op), std::back_inserter(others),
                    [&](Value read) { return read != value; });
    }
    auto softmax = value ? value.getDefiningOp<SoftmaxOp>() : SoftmaxOp();
    if (!softmax || value == softmax.getLogSumExp())
      continue;
    auto needsSoftmax = [&](Value other) {
      return llvm::any_of(softmax.getResults(),
                          [&](Value x) { return dependsOn(other, x); });
    };
    if (llvm::any_of(others, needsSoftmax) ||
        llvm::any_of(llvm::drop_begin(others),
                     [&](Value factor) { return mayBeExcluded(factor); }))
      continue;
    found.weights = cast<OpResult>(value);
    return found;
  }
  return std::nullopt;
}

} // namespace attn::fusion
