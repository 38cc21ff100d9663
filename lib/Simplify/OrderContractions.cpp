#include "Simplify/Passes.h"

#include "Analysis/Lengths.h"
#include "Graph/Exclusion.h"
#include "Simplify/Pairer.h"
#include "Simplify/Remarks.h"

using namespace mlir;

namespace attn::graph {

/// Tensors that may have excluded elements.
static DenseSet<Value> findExcludable(GraphOp graph) {
  DenseSet<Value> excludable;
  for (Operation &op : graph.getBlock())
    for (OpResult result : op.getResults())
      if (mayBeExcluded(result,
                        [&](Value read) { return excludable.contains(read); }))
        excludable.insert(result);
  return excludable;
}

//===----------------------------------------------------------------------===//
// Likely sizes
//===----------------------------------------------------------------------===//

constexpr int64_t shortSize = 64, middlingSize = 512, longSize = 4096;

/// Features are short, and every other size counts as long.
static SizeValues guessSizes(GraphOp graph) {
  std::set<std::string> features = Lengths(graph).getFeatureSymbols();
  SizeValues guesses;
  for (Value input : graph.getInputs())
    for (const SizeExpr &size : shapeOf(input))
      for (const std::string &symbol : size.symbols())
        guesses[symbol] = features.contains(symbol) ? shortSize : longSize;
  return guesses;
}

static SmallVector<double> guessExtents(const IndexSpace &space,
                                        const SizeValues &sizes) {
  // Guesses that cancel, as in T - Q, must not make an axis free.
  return llvm::map_to_vector(space.labels, [&](const auto &label) -> double {
    return label.size.asConstant().value_or(std::max<int64_t>(
        label.size.evaluate(sizes).value_or(middlingSize), 2));
  });
}

static LabelSet findLengths(const IndexSpace &space, const SizeValues &sizes) {
  auto isLong = [&](const std::string &symbol) {
    return SizeExpr::symbol(symbol).evaluate(sizes).value_or(0) >= longSize;
  };
  LabelSet lengths = 0;
  for (auto [label, extent] : llvm::enumerate(guessExtents(space, sizes)))
    if (extent >= longSize &&
        llvm::any_of(space.labels[label].size.symbols(), isLong))
      lengths |= bit(label);
  return lengths;
}

/// Whether each of two operands brings a length of its own to the result. A
/// layer's weights have long axes too, but are not batched like its input.
static bool pairsLengths(const IndexSpace &space, LabelSet lengths) {
  const IndexSpace::Axes &left = space.operands[0], &right = space.operands[1];
  LabelSet kept = collectLabels(space.result);
  LabelSet inLeft = collectLabels(left) & kept,
           inRight = collectLabels(right) & kept;
  bool areAlike = (inLeft & inRight) || (left.size() == 2 && right.size() == 2);
  return areAlike && (inLeft & ~inRight & lengths) &&
         (inRight & ~inLeft & lengths);
}

//===----------------------------------------------------------------------===//
// Scales
//===----------------------------------------------------------------------===//

/// If `x` only multiplies or divides by scalars the elements of a tensor with
/// this `shape`: that tensor, and what `x` makes of 1.
static std::optional<std::pair<Value, Formula>>
splitScale(const Formula &x, ArrayRef<SizeExpr> shape) {
  if (Value tensor = x.getTensor();
      tensor && shapeOf(tensor) == shape && x.isSameAs(at(tensor)))
    return {{tensor, 1.0}};
  SmallVector<Formula> operands(x.getOperands());
  auto varies = std::mem_fn(&Formula::getIndices);
  size_t place = llvm::find_if(operands, varies) - operands.begin();
  if (!(x.is("*") || x.is("/") || x.is("-")) || place >= x.countFactors() ||
      llvm::count_if(operands, varies) != 1)
    return std::nullopt;
  auto split = splitScale(x[place], shape);
  if (split) {
    operands[place] = split->second;
    split->second = Formula::apply(x.getName(), operands);
  }
  return split;
}

//===----------------------------------------------------------------------===//
// Merging
//===----------------------------------------------------------------------===//

namespace {

/// An einsum, with the products of two lengths that feed it written into it.
struct Merged {
  LooseEinsum product;
  /// The einsums and the scaling maps that it replaces, users first.
  SmallVector<Operation *> ops;
  /// What each of those maps multiplies by.
  SmallVector<std::pair<Location, Formula>> scales = {};
};

} // namespace

static void substitute(IndexSpace::Axes &axes, unsigned label,
                       const IndexSpace::Axis &parts) {
  for (IndexSpace::Axis &axis : axes) {
    IndexSpace::Axis replaced;
    for (unsigned old : axis)
      llvm::append_range(replaced,
                         old == label ? ArrayRef(parts) : ArrayRef(old));
    axis = std::move(replaced);
  }
}

/// Gives the last two operands of `space`, which are views of one tensor, the
/// same labels. Fails if they split an axis differently.
static LogicalResult unifyLastOperands(IndexSpace &space) {
  auto rename = [&](unsigned label, const IndexSpace::Axis &parts) {
    for (IndexSpace::Axes &axes : space.operands)
      substitute(axes, label, parts);
    substitute(space.result, label, parts);
  };
  for (size_t axis = 0; axis < space.operands.back().size(); ++axis) {
    IndexSpace::Axis read = space.operands.end()[-2][axis],
                     written = space.operands.back()[axis];
    if (written.size() == 1) {
      rename(written.front(), read);
    } else if (read.size() == 1) {
      rename(read.front(), written);
    } else if (llvm::equal(read, written, [&](unsigned a, unsigned b) {
                 return space.labels[a].size == space.labels[b].size;
               })) {
      for (auto [from, to] : llvm::zip_equal(written, read))
        rename(from, {to});
    } else {
      return failure();
    }
  }
  return success();
}

/// `outer`, with its operand `position` replaced by the operands of `inner`,
/// which go last.
static FailureOr<IndexSpace> compose(IndexSpace outer, unsigned position,
                                     IndexSpace inner) {
  size_t offset = outer.labels.size(), count = offset + inner.labels.size();
  StringRef letters = getDefaultLabels(count);
  if (letters.size() < count || repeatsLabel(outer.operands[position]))
    return failure();
  auto isFree = [&](char name) {
    return llvm::none_of(outer.labels,
                         [&](const auto &label) { return label.name == name; });
  };
  for (const auto &[name, size] : inner.labels)
    outer.labels.push_back(
        {isFree(name) ? name : *llvm::find_if(letters, isFree), size});

  IndexSpace::Axes read = outer.operands[position];
  outer.operands.erase(outer.operands.begin() + position);
  inner.operands.push_back(inner.result);
  for (IndexSpace::Axes &axes : inner.operands) {
    for (IndexSpace::Axis &axis : axes)
      for (unsigned &label : axis)
        label += offset;
    outer.operands.push_back(axes);
  }
  outer.operands.insert(outer.operands.end() - 1, read);
  if (failed(unifyLastOperands(outer)))
    return failure();
  outer.operands.pop_back_n(2);
  return outer;
}

namespace {

class Orderer {
public:
  explicit Orderer(GraphOp graph)
      : excludable(findExcludable(graph)), sizes(guessSizes(graph)) {}

  /// Returns the ops that it has replaced, users first.
  SmallVector<Operation *> order(EinsumOp einsum);

private:
  LooseEinsum describe(EinsumOp einsum) const;
  bool absorb(Merged &merged, unsigned position) const;
  std::optional<Merged> merge(EinsumOp einsum, GraphBuilder ops) const;
  void applyScales(Merged &merged, OpBuilder &builder, GraphBuilder ops) const;

  DenseSet<Value> excludable;
  SizeValues sizes;
};

} // namespace

LooseEinsum Orderer::describe(EinsumOp einsum) const {
  LooseEinsum product{einsum.getIndexSpace(), einsum.getInputs()};
  for (auto [position, input] : llvm::enumerate(product.operands))
    if (excludable.contains(input))
      product.excludable |= bit(position);
  return product;
}

/// Replaces an operand by its factors, if it is a product of two lengths that
/// nothing else reads.
bool Orderer::absorb(Merged &merged, unsigned position) const {
  LooseEinsum &outer = merged.product;
  Value operand = outer.operands[position];
  auto map = operand.getDefiningOp<MapOp>();
  auto scaled =
      map ? splitScale(Formula::of(map.getBody()), shapeOf(map)) : std::nullopt;
  Value source = scaled ? scaled->first : operand;
  auto einsum = source.getDefiningOp<EinsumOp>();
  if (!einsum || einsum->hasAttr(storedHint) || !source.hasOneUse() ||
      !operand.hasOneUse() || einsum.getInputs().size() != 2 ||
      outer.operands.size() >= Pairer::maxReordered)
    return false;

  LooseEinsum inner = describe(einsum);
  ArrayRef<IndexSpace::Axes> sides = inner.space.operands;
  LabelSet kept = collectLabels(inner.space.result);
  // A label that only repeats the result would be lost with it.
  if (inner.excludable ||
      kept & ~collectLabels(sides[0]) & ~collectLabels(sides[1]) ||
      !pairsLengths(inner.space, findLengths(inner.space, sizes)))
    return false;
  FailureOr<IndexSpace> space = compose(outer.space, position, inner.space);
  if (failed(space))
    return false;

  outer.space = *std::move(space);
  outer.operands.erase(outer.operands.begin() + position);
  outer.operands.append(inner.operands);
  if (scaled) {
    merged.ops.push_back(map);
    merged.scales.emplace_back(map.getLoc(), scaled->second);
  }
  merged.ops.push_back(einsum);
  return true;
}

/// Merges only if the best order then never loops over two lengths that an
/// einsum paired. Anything less would trust guessed sizes over the author.
std::optional<Merged> Orderer::merge(EinsumOp einsum, GraphBuilder ops) const {
  Merged merged{describe(einsum), {einsum}};
  LooseEinsum &product = merged.product;
  // Another order could let a NaN past an exclusion.
  if (product.excludable)
    return std::nullopt;
  SmallVector<LabelSet> pairs;
  for (unsigned position = 0; position < product.operands.size();) {
    if (!absorb(merged, position)) {
      ++position;
      continue;
    }
    ArrayRef<IndexSpace::Axes> sides =
        ArrayRef(product.space.operands).take_back(2);
    pairs.push_back((collectLabels(sides[0]) ^ collectLabels(sides[1])) &
                    findLengths(product.space, sizes));
  }
  Pairer pairer(product, guessExtents(product.space, sizes), ops);
  if (pairs.empty())
    return std::nullopt;
  std::string what = "merged with " + nameOf(merged.ops.back()->getResult(0));
  if (llvm::any_of(pairs,
                   [&](LabelSet pair) { return pairer.loopsOver(pair); })) {
    noteDeclined(einsum, what, "every order of the sums pairs two lengths");
    return std::nullopt;
  }
  noteRewrite(einsum, "is " + what + ", and summed in another order");
  return merged;
}

/// Scales an operand with a summed length, so that a sum over no keys stays 0
/// when it is divided by their number.
void Orderer::applyScales(Merged &merged, OpBuilder &builder,
                          GraphBuilder ops) const {
  const IndexSpace &space = merged.product.space;
  LabelSet summed = findLengths(space, sizes) & ~collectLabels(space.result);
  Value *operand = &merged.product.operands.front();
  for (auto [tensor, axes] :
       llvm::zip_equal(merged.product.operands, space.operands))
    if (collectLabels(axes) & summed)
      operand = &tensor;
  for (const auto &[loc, scale] : merged.scales) {
    Value scalar = orRefuse(GraphBuilder(builder, loc).map(Shape(), scale));
    *operand = orRefuse(ops.einsum("...,->...", {*operand, scalar}));
  }
}

SmallVector<Operation *> Orderer::order(EinsumOp einsum) {
  OpBuilder builder(einsum);
  GraphBuilder ops(builder, withNames(einsum.getLoc(),
                                      {nameOf(einsum).substr(1) + ".part"}));
  Merged merged =
      merge(einsum, ops).value_or(Merged{describe(einsum), {einsum}});
  applyScales(merged, builder, ops);
  Pairer pairer(merged.product, guessExtents(merged.product.space, sizes), ops);
  if (merged.ops.size() == 1 && !pairer.hasSeveralSteps())
    return {};
  Value result = pairer.build();
  result.setLoc(einsum.getLoc());
  result.getDefiningOp()->setDiscardableAttrs(
      einsum->getDiscardableAttrDictionary());
  einsum.getResult().replaceAllUsesWith(result);
  return merged.ops;
}

LogicalResult orderContractions(GraphOp graph) try {
  // The total tells a pairer which rows have no key.
  for (SoftmaxOp softmax :
       llvm::to_vector(graph.getBlock().getOps<SoftmaxOp>()))
    if (llvm::any_of(softmax->getUsers(), [](Operation *user) {
          return isa<EinsumOp>(user) && user->getNumOperands() > 2;
        }))
      askForStatistics(softmax);
  Orderer orderer(graph);
  // Backwards, so that an einsum's operands are still those that were analysed.
  SetVector<Operation *> pending;
  for (EinsumOp einsum : graph.getBlock().getOps<EinsumOp>())
    pending.insert(einsum);
  while (!pending.empty()) {
    for (Operation *op :
         orderer.order(cast<EinsumOp>(pending.pop_back_val()))) {
      pending.remove(op);
      op->erase();
    }
  }
  return success();
} catch (const Refusal &) {
  return failure();
}

} // namespace attn::graph
