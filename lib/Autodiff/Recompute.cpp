#include "Autodiff/Modes.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace attn::graph;

namespace attn::autodiff {

/// Whether `original` ops only ever scale and sum the elements of `weights`, so
/// that a zero is as good as an excluded one.
static bool isUsedLinearly(const Analysis &analysis, Value weights,
                           const DenseSet<Operation *> &original) {
  SetVector<Value> reached;
  reached.insert(weights);
  for (size_t i = 0; i < reached.size(); ++i) {
    for (Operation *reader : analysis.getReaders(reached[i])) {
      if (!original.contains(reader))
        continue;
      std::optional<Contraction> sum = Contraction::of(reader->getResult(0));
      if (sum && sum->kind == Reduction::Sum)
        continue;
      if (!llvm::is_contained(getLinearOperands(reader), reached[i]))
        return false;
      reached.insert(reader->getResult(0));
    }
  }
  return true;
}

/// Whether `scores` are just scaled products, perhaps with some excluded. Any
/// others may be -inf on purpose, as a bias or a fill makes them.
static bool areScaledProducts(const Analysis &analysis, Value scores) {
  while (!Contraction::of(scores)) {
    Operation *op = scores.getDefiningOp();
    if (auto mask = dyn_cast_if_present<MaskOp>(op); mask && mask.excludes()) {
      scores = mask.getInput();
      continue;
    }
    SmallVector<Value> factors =
        op ? getLinearOperands(op) : SmallVector<Value>();
    auto *next =
        llvm::find_if(factors, [&](Value x) { return analysis.isMatrix(x); });
    if (next == factors.end())
      return false;
    scores = *next;
  }
  return true;
}

/// The maximum and the total are kept apart, since their log-sum would lose the
/// total where all scores are -1e30.
static void recompute(OpWriter &writer, SoftmaxOp op, IRMapping &again,
                      const DenseSet<Operation *> &original) {
  assert(op.getTotal() && "derive asks each softmax for its statistics");
  OpAxes rows = OpAxes::of(op.getMax());
  Formula total = at(op.getTotal());
  Value scale = writer.name(op.getResult(0), ".scale")
                    .store(rows, where(call("<>", total, 0), 1.0 / total));
  Value max = op.getMax();
  if (op.getInputs().size() > 1)
    max = writer.name(max).store(rows, at(max));

  for (auto [number, scores, weights] :
       llvm::enumerate(op.getInputs(), op.getWeights())) {
    OpAxes domain = OpAxes::of(weights);
    SmallVector<Formula> row = domain.indicesWithout(op.getAxes(number));
    Formula score = at(again.lookupOrDefault(scores));
    writer.name(weights, ".again");
    Value result =
        writer.map(domain, call("weight", score, Formula::read(max, row)) *
                               Formula::read(scale, row));
    // This test takes time in every tile, so plain attention goes without.
    if (!areScaledProducts(writer.analysis, scores) ||
        !isUsedLinearly(writer.analysis, weights, original))
      result = writer.mask(domain, result, call("<>", score, -HUGE_VAL));
    again.map(weights, result);
  }
}

void recomputeWeights(OpWriter &writer, ArrayRef<Operation *> ops) {
  if (ops.empty())
    return;
  Operation *firstDerived = ops.back()->getNextNode();
  writer.setInsertionPoint(firstDerived);
  DenseSet<Operation *> original(ops.begin(), ops.end());
  IRMapping again;
  auto isRecomputed = [&](Value tensor) { return again.contains(tensor); };
  for (Operation *op : ops) {
    if (auto softmax = dyn_cast<SoftmaxOp>(op))
      recompute(writer, softmax, again, original);
    else if (!Contraction::of(op->getResult(0)) && !hasKernelOfItsOwn(op) &&
             llvm::any_of(getReadTensors(op), isRecomputed))
      writer.name(op->getResult(0), ".again").clone(*op, again);
  }

  for (Operation *op = firstDerived; op->getNextNode(); op = op->getNextNode())
    op->walk([&](Operation *user) {
      for (OpOperand &use : user->getOpOperands())
        use.set(again.lookupOrDefault(use.get()));
    });
}

} // namespace attn::autodiff
