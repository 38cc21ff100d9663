#include "Fusion/Lengths.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace attn::graph;

namespace attn::fusion {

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

/// The operand that the other's whole batch shares, as it does a layer's
/// weights.
static std::optional<unsigned>
findSharedOperand(const Contraction &contraction) {
  if (!contraction.isPair() || isBatched(contraction))
    return std::nullopt;
  int64_t left = typeOf(contraction.operands[0]).getRank(),
          right = typeOf(contraction.operands[1]).getRank();
  return left == right ? std::nullopt : std::optional<unsigned>(right < left);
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

Lengths::Lengths(GraphOp graph) : listedFeatures(graph.getFeatures()) {
  SmallVector<Contraction, 0> contractions;
  for (auto einsum : graph.getBlock().getOps<EinsumOp>())
    if (std::optional<Contraction> contraction = Contraction::of(einsum))
      contractions.push_back(*std::move(contraction));
  findNormalisedScores(graph, contractions);
  for (const Contraction &contraction : contractions)
    if (contraction.getVirtualHint() == true)
      scores.insert(contraction.result);
  findSummedScores(contractions);
  findMaskedLengths(graph);
  if (listedFeatures)
    takeListedFeatures(graph);
  else
    findFeatures(contractions);
  findMergedFeatures(graph);
  findPairs(graph, contractions);
}

//===----------------------------------------------------------------------===//
// Scores and lengths
//===----------------------------------------------------------------------===//

/// The sizes of what layers give. A softmax over one is over features.
static Shape findLayerWidths(GraphOp graph,
                             ArrayRef<Contraction> contractions) {
  Shape widths;
  for (const Contraction &contraction : contractions)
    if (std::optional<unsigned> shared = findSharedOperand(contraction))
      if (auto labels = labelsIn(contraction.space.operands[*shared]);
          !labels.empty() && !contraction.isIn(labels.back(), 1 - *shared))
        note(widths, contraction.sizeOf(labels.back()));
  // Shared keys may be transposed like weights, but their values are not.
  for (Value input : graph.getInputs())
    if (ArrayRef<SizeExpr> shape = shapeOf(input); shape.size() > 2)
      llvm::erase(widths, shape[shape.size() - 2]);
  return widths;
}

void Lengths::findNormalisedScores(GraphOp graph,
                                   ArrayRef<Contraction> contractions) {
  Shape widths = findLayerWidths(graph, contractions);
  for (auto softmax : graph.getBlock().getOps<SoftmaxOp>()) {
    for (auto [number, input] : llvm::enumerate(softmax.getInputs())) {
      collectSources(input, scores);
      for (int64_t axis : softmax.getAxes(number))
        if (!llvm::is_contained(widths, shapeOf(input)[axis]))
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
void Lengths::findFeatures(ArrayRef<Contraction> contractions) {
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

static bool isAffine(Value subscript) {
  SetVector<Value> parts;
  parts.insert(subscript);
  for (size_t i = 0; i < parts.size(); ++i) {
    Operation *op = parts[i].getDefiningOp();
    if (isa_and_nonnull<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
      parts.insert_range(op->getOperands());
    else if (op && op->getNumOperands() > 0)
      return false;
  }
  return true;
}

/// A product with a few vectors that everyone shares, in which entries are then
/// looked up. Each is used many times, and no tile of a sweep would hold them.
static bool isTable(const Contraction &contraction) {
  return findSharedOperand(contraction) &&
         llvm::all_of(contraction.result.getUsers(), [](Operation *user) {
           auto read = dyn_cast<ExtractOp>(user);
           return read && !llvm::all_of(read.getSubscripts(), isAffine);
         });
}

bool Lengths::spanResultOf(const Contraction &contraction) const {
  if (std::optional<bool> hint = contraction.getVirtualHint())
    return *hint;
  if (!contraction.isPair() || isTable(contraction))
    return false;
  bool hasOwnAxes = false;
  bool looksLikeLayer =
      !isBatched(contraction) && countSummedInnermost(contraction) < 2;
  for (unsigned side : {0, 1}) {
    SmallVector<unsigned> own = contraction.getOwnLabels(side);
    if (llvm::any_of(own, [&](unsigned label) {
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

static bool holds(ArrayRef<SizeExpr> shape,
                  const std::pair<SizeExpr, SizeExpr> &pair) {
  return llvm::is_contained(shape, pair.first) &&
         llvm::count(shape, pair.second) > (pair.first == pair.second);
}

void Lengths::findPairs(GraphOp graph, ArrayRef<Contraction> contractions) {
  auto isLong = [&](const SizeExpr &size) {
    return !size.asConstant() && !llvm::is_contained(features, size);
  };
  auto pair = [&](const SizeExpr &rows, const SizeExpr &columns) {
    if (isLong(rows) && isLong(columns) &&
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
  return llvm::any_of(pairs, [&](auto &pair) { return holds(shape, pair); });
}

} // namespace attn::fusion
