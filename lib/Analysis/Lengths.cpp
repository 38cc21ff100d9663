#include "Analysis/Lengths.h"

#include "llvm/ADT/SetOperations.h"

using namespace mlir;

namespace attn::graph {

static void note(Shape &sizes, const SizeExpr &size) {
  if (!size.asConstant() && !llvm::is_contained(sizes, size))
    sizes.push_back(size);
}

/// How many operands have a summed label innermost. Two make a dot product of
/// rows.
static int64_t countSummedInnermost(const Contraction &contraction) {
  return llvm::count_if(contraction.space.operands, [&](const auto &axes) {
    SmallVector<unsigned> labels = labelsIn(axes);
    return !labels.empty() &&
           llvm::is_contained(contraction.summed, labels.back());
  });
}

/// Whether both operands start with a label that they share and keep, as two
/// activations do, and a layer's input and its weights do not.
static bool isBatched(const Contraction &contraction) {
  SmallVector<unsigned> left = labelsIn(contraction.space.operands[0]),
                        right = labelsIn(contraction.space.operands[1]);
  return !left.empty() && !right.empty() && left[0] == right[0] &&
         !llvm::is_contained(contraction.summed, left[0]);
}

static bool dotsTwoMatrices(const Contraction &contraction) {
  return countSummedInnermost(contraction) == 2 &&
         llvm::all_of(contraction.operands,
                      [](Value x) { return typeOf(x).getRank() == 2; });
}

/// Adds `tensor` and what it is made of, element by element.
static void collectSources(Value tensor, SetVector<Value> &sources) {
  /// Or each layer would follow the residual stream back to the first.
  constexpr size_t reach = 64;
  size_t next = sources.size(), last = next + reach;
  sources.insert(tensor);
  for (; next < std::min(sources.size(), last); ++next) {
    Operation *op = sources[next].getDefiningOp();
    if (isa_and_nonnull<ConcatOp, PadOp, SliceOp>(op))
      sources.insert_range(op->getOperands());
    else
      sources.insert_range(getElementwiseSources(sources[next]));
  }
}

/// The axes whose positions a mask computes with.
static Shape getTestedAxes(MaskOp mask) {
  Shape tested;
  for (BlockArgument index : mask.getPredicate().getArguments())
    if (!llvm::all_of(index.getUsers(), llvm::IsaPred<ExtractOp>))
      tested.push_back(shapeOf(mask)[index.getArgNumber()]);
  return tested;
}

namespace {

/// A map that compares each row of one tensor with each of another, feature by
/// feature, as a distance does.
struct Pairwise {
  SizeExpr rows, columns, features;
};

} // namespace

static std::optional<Pairwise> findPairwise(MapOp map) {
  SmallVector<uint32_t> reads;
  ArrayRef<SizeExpr> shape = shapeOf(map);
  std::optional<unsigned> feature;
  for (auto read : map.getBody().getOps<ExtractOp>()) {
    ValueRange subscripts = read.getSubscripts();
    if (subscripts.empty() ||
        !llvm::all_of(subscripts, llvm::IsaPred<BlockArgument>))
      continue;
    unsigned last = cast<BlockArgument>(subscripts.back()).getArgNumber();
    uint32_t own = 0;
    for (Value index : subscripts)
      own |= bit(cast<BlockArgument>(index).getArgNumber());
    if (std::exchange(feature, last) != last)
      reads.clear();
    for (uint32_t other : reads)
      if ((own & ~other) && (other & ~own))
        return Pairwise{shape[llvm::Log2_32(other & ~own)],
                        shape[llvm::Log2_32(own & ~other)], shape[last]};
    reads.push_back(own);
  }
  return std::nullopt;
}

Lengths::Lengths(GraphOp graph) : listedFeatures(graph.getFeatures()) {
  for (Value input : graph.getInputs()) {
    ArrayRef<SizeExpr> shape = shapeOf(input);
    for (const SizeExpr &size : shape.drop_back(shape.size() > 1))
      outerSymbols.merge(size.symbols());
  }
  SmallVector<Contraction, 0> contractions;
  for (auto einsum : graph.getBlock().getOps<EinsumOp>())
    if (std::optional<Contraction> contraction = Contraction::of(einsum))
      contractions.push_back(*std::move(contraction));
  findNormalisedScores(graph);
  for (const Contraction &contraction : contractions)
    if (contraction.getVirtualHint() == true)
      scores.insert(contraction.result);
  findSummedScores(contractions);
  findMaskedLengths(graph);
  if (listedFeatures)
    takeListedFeatures(graph);
  else
    findFeatures(graph, contractions);
  findMergedFeatures(graph);
  findPairs(graph, contractions);
  for (const auto &[rows, columns] : pairs)
    lengthSymbols.merge((rows * columns).symbols());
  for (const SizeExpr &size : lengths)
    lengthSymbols.merge(size.symbols());
  for (const std::string &symbol : getFeatureSymbols())
    lengthSymbols.erase(symbol);
}

//===----------------------------------------------------------------------===//
// Scores and lengths
//===----------------------------------------------------------------------===//

void Lengths::findNormalisedScores(GraphOp graph) {
  for (auto softmax : graph.getBlock().getOps<SoftmaxOp>()) {
    for (auto [number, input] : llvm::enumerate(softmax.getInputs())) {
      collectSources(input, scores);
      for (int64_t axis : softmax.getAxes(number))
        note(lengths, shapeOf(input)[axis]);
    }
  }
  for (auto mask : graph.getBlock().getOps<MaskOp>())
    if (getTestedAxes(mask).size() > 1)
      collectSources(mask, scores);
}

/// With no softmax to go by, f(Q K) V differs from a two-layer perceptron in
/// that K and V are batched like Q, or that V is a vector.
void Lengths::findSummedScores(ArrayRef<Contraction> contractions) {
  DenseMap<Value, const Contraction *> candidates;
  for (const Contraction &sum : contractions) {
    if (!sum.isPair())
      continue;
    bool consumes = false;
    for (unsigned side : {0, 1}) {
      SetVector<Value> sources;
      if (!isUsedAsScores(sum.result))
        collectSources(sum.operands[side], sources);
      bool takesVector = typeOf(sum.operands[1 - side]).getRank() == 1;
      for (Value source : sources) {
        const Contraction *product = candidates.lookup(source);
        consumes |= source.getDefiningOp<SoftmaxOp>() != nullptr;
        if (!product ||
            !(isBatched(*product) ? isBatched(sum)
                                  : takesVector && dotsTwoMatrices(*product)))
          continue;
        consumes = true;
        scores.insert(source);
        for (unsigned label : sum.summed)
          note(lengths, sum.sizeOf(label));
      }
    }
    if (!consumes && countSummedInnermost(sum) > 0)
      candidates[sum.result] = &sum;
  }
}

void Lengths::findMaskedLengths(GraphOp graph) {
  // Masking part of a head does not make its size a length.
  Shape depths;
  for (Value value : scores)
    if (std::optional<Contraction> product = Contraction::of(value))
      for (unsigned label : product->summed)
        note(depths, product->sizeOf(label));
  for (auto mask : graph.getBlock().getOps<MaskOp>())
    for (const SizeExpr &size : getTestedAxes(mask))
      if (!llvm::is_contained(depths, size))
        note(lengths, size);
}

//===----------------------------------------------------------------------===//
// Features
//===----------------------------------------------------------------------===//

/// A feature is an axis that einsums find innermost. One that some einsum
/// carries through from further out is a batch or a length instead, unless
/// another sums over it as two rows' dot product.
void Lengths::findFeatures(GraphOp graph, ArrayRef<Contraction> contractions) {
  Shape innermost, carried, dotted;
  for (const Contraction &contraction : contractions) {
    SmallVector<unsigned> lastLabels;
    for (const IndexSpace::Axes &axes : contraction.space.operands) {
      SmallVector<unsigned> labels = labelsIn(axes);
      if (labels.empty())
        continue;
      lastLabels.push_back(labels.pop_back_val());
      note(innermost, contraction.sizeOf(lastLabels.back()));
      for (unsigned label : labels)
        if (!llvm::is_contained(contraction.summed, label))
          note(carried, contraction.sizeOf(label));
    }
    if (countSummedInnermost(contraction) > 1 && llvm::all_equal(lastLabels))
      note(dotted, contraction.sizeOf(lastLabels[0]));
  }
  for (auto map : graph.getBlock().getOps<MapOp>())
    if (std::optional<Pairwise> pairwise = findPairwise(map))
      note(innermost, pairwise->features);
  for (const SizeExpr &size : innermost)
    if (!llvm::is_contained(lengths, size) &&
        (!llvm::is_contained(carried, size) ||
         llvm::is_contained(dotted, size)))
      features.push_back(size);
}

void Lengths::takeListedFeatures(GraphOp graph) {
  for (Operation &op : graph.getBlock())
    forEachSize(&op, [&](const SizeExpr &size) {
      if (std::ranges::includes(*listedFeatures, size.symbols()))
        note(features, size);
    });
}

/// Axes such as H*D, which are split to find a feature innermost.
void Lengths::findMergedFeatures(GraphOp graph) {
  for (Operation &op : graph.getBlock()) {
    std::optional<IndexSpace> space = getIndexSpace(&op);
    if (!space)
      continue;
    for (auto [operand, axes] : llvm::zip(op.getOperands(), space->operands)) {
      if (axes.empty() || axes.back().size() < 2)
        continue;
      const SizeExpr &inner = space->labels[axes.back().back()].size;
      if (inner.asConstant() || llvm::is_contained(features, inner))
        note(mergedFeatures, shapeOf(operand).back());
    }
  }
}

std::set<std::string> Lengths::getFeatureSymbols() const {
  if (listedFeatures)
    return *listedFeatures;
  std::set<std::string> symbols, varying{SizeExpr::leading};
  for (const SizeExpr &size : lengths)
    varying.merge(size.symbols());
  for (const SizeExpr &size : features)
    if (llvm::none_of(size.symbols(), [&](const std::string &symbol) {
          return varying.contains(symbol);
        }))
      symbols.merge(size.symbols());
  return symbols;
}

//===----------------------------------------------------------------------===//
// Pairs of lengths
//===----------------------------------------------------------------------===//

bool Lengths::spanResultOf(const Contraction &contraction) const {
  if (std::optional<bool> hint = contraction.getVirtualHint())
    return *hint;
  if (!contraction.isPair())
    return false;
  bool hasOwnAxes = false;
  bool looksLikeLayer =
      !isBatched(contraction) && countSummedInnermost(contraction) < 2;
  for (unsigned side : {0, 1}) {
    SmallVector<unsigned> own = contraction.getOwnLabels(side);
    Shape sizes = contraction.space.getShape({{own.begin(), own.end()}});
    // A length may be cut into pieces of a constant size, such as pages.
    if (!llvm::is_contained(lengths, sizes.front()) &&
        llvm::any_of(own, [&](unsigned label) {
          return llvm::is_contained(features, contraction.sizeOf(label));
        }))
      return false;
    if (own.empty())
      continue;
    hasOwnAxes = true;
    // The operand's order says which is innermost, whatever the result's.
    SmallVector<unsigned> labels = labelsIn(contraction.space.operands[side]);
    const SizeExpr &inner = contraction.sizeOf(
        *llvm::find_if(llvm::reverse(labels), [&](unsigned label) {
          return llvm::is_contained(own, label);
        }));
    looksLikeLayer |=
        inner.asConstant() || (llvm::is_contained(mergedFeatures, inner) &&
                               !llvm::is_contained(lengths, inner));
  }
  return hasOwnAxes && (isUsedAsScores(contraction.result) || !looksLikeLayer);
}

/// The symbols that a size grows with, faster than by their logarithm.
static std::set<std::string> getGrowth(const SizeExpr &size) {
  std::set<std::string> symbols;
  for (const SizeExpr::Term &term : size.getTerms())
    for (const SizeExpr::Atom &atom : term.factors) {
      if (atom.function == SizeExpr::Function::Symbol)
        symbols.insert(atom.text);
      else if (atom.function != SizeExpr::Function::CeilLog2)
        for (const SizeExpr &operand : atom.operands)
          symbols.merge(getGrowth(operand));
    }
  return symbols;
}

static bool holds(ArrayRef<SizeExpr> shape,
                  const std::pair<SizeExpr, SizeExpr> &pair) {
  // Padding or slicing a length leaves it one.
  auto isLike = [](const SizeExpr &size, const SizeExpr &length) {
    return size == length ||
           !llvm::set_intersects(getGrowth(size - length), getGrowth(length));
  };
  for (const SizeExpr &rows : shape)
    if (isLike(rows, pair.first))
      for (const SizeExpr &columns : shape)
        if (&rows != &columns && isLike(columns, pair.second))
          return true;
  return false;
}

void Lengths::findPairs(GraphOp graph, ArrayRef<Contraction> contractions) {
  auto isLong = [&](const SizeExpr &size) {
    return !getGrowth(size).empty() && !llvm::is_contained(features, size);
  };
  auto pair = [&](const SizeExpr &rows, const SizeExpr &columns) {
    // Two sizes of vectors make a small matrix, even under a softmax.
    bool hasTokens =
        llvm::any_of((rows * columns).symbols(), [&](auto &symbol) {
          return outerSymbols.contains(symbol);
        });
    if (hasTokens && isLong(rows) && isLong(columns) &&
        !(rows * columns).asSymbol() &&
        !llvm::is_contained(pairs, std::pair(rows, columns)))
      pairs.emplace_back(rows, columns);
  };
  for (const Contraction &product : contractions) {
    if (!product.isTwoSided())
      continue;
    SizeExpr own[] = {product.sizeOf(product.getOwnLabels(0).back()),
                      product.sizeOf(product.getOwnLabels(1).back())};
    // Scores need not come from a product, but weights go into one.
    const SizeExpr &summed = product.sizeOf(product.summed.back());
    if (llvm::is_contained(lengths, summed)) {
      for (unsigned side : {0, 1}) {
        SetVector<Value> sources;
        collectSources(product.operands[side], sources);
        if (llvm::any_of(sources,
                         [](Value x) { return x.getDefiningOp<SoftmaxOp>(); }))
          pair(own[side], summed);
      }
    }
    if (spanResultOf(product) && (isUsedAsScores(product.result) ||
                                  !llvm::is_contained(lengths, summed)))
      pair(own[0], own[1]);
  }
  for (auto map : graph.getBlock().getOps<MapOp>())
    if (std::optional<Pairwise> pairwise = findPairwise(map))
      pair(pairwise->rows, pairwise->columns);
  for (auto mask : graph.getBlock().getOps<MaskOp>())
    if (Shape tested = getTestedAxes(mask); tested.size() > 1)
      pair(tested.end()[-2], tested.back());

  // Blocks, and the positions in a block, make up just one length.
  auto dropPairsOf = [&](Value tokens) {
    ArrayRef<SizeExpr> shape = shapeOf(tokens);
    if (!shape.empty() && !isLong(shape.back()) && shape.back() != 1)
      llvm::erase_if(pairs, [&](auto &known) { return holds(shape, known); });
  };
  llvm::for_each(graph.getInputs(), dropPairsOf);
  for (auto rearrange : graph.getBlock().getOps<RearrangeOp>())
    if (!scores.contains(rearrange))
      dropPairsOf(rearrange);
}

bool Lengths::arePairedIn(ArrayRef<SizeExpr> shape) const {
  std::set<std::string> seen;
  for (const SizeExpr &size : shape)
    for (const std::string &symbol : getGrowth(size))
      if (lengthSymbols.contains(symbol) && outerSymbols.contains(symbol) &&
          !seen.insert(symbol).second)
        return true;
  return llvm::any_of(pairs, [&](auto &pair) { return holds(shape, pair); });
}

bool Lengths::isLength(const SizeExpr &size) const {
  return llvm::any_of(size.symbols(), [&](const std::string &symbol) {
    return lengthSymbols.contains(symbol);
  });
}

} // namespace attn::graph
