// Upstream's vectorizer takes a linalg op whole, with static shapes and no
// loads in its body. Tiles here are trimmed at run time and read their operands
// through loads, so this one keeps the loops and widens the body.

#include "CPU/Lanes.h"
#include "CPU/Passes.h"
#include "CPU/Transpose.h"
#include "Codegen/Task.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Utils/Utils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace attn::cpu {

#define GEN_PASS_DEF_VECTORIZE
#include "CPU/Passes.h.inc"

namespace {

std::optional<int64_t> hint(Operation *op, StringRef name) {
  auto value = op->getAttrOfType<IntegerAttr>(name);
  return value ? std::optional(value.getInt()) : std::nullopt;
}

SmallVector<Expr> loopCounts(Emitter &b, linalg::LinalgOp op) {
  SmallVector<Expr> counts;
  for (unsigned dim = 0; dim < op.getNumLoops(); ++dim) {
    Value operand;
    unsigned axis = 0;
    (void)op.mapIterationSpaceDimToOperandDim(dim, operand, axis);
    counts.push_back(b.make<memref::DimOp>(operand, axis));
  }
  return counts;
}

/// Emits one linalg op for a range of its vector dimension. Each op of the body
/// goes in the outermost loop that it can, and each output stays in registers
/// across the inner loops that do not index it.
class NestEmitter {
public:
  NestEmitter(Emitter &b, linalg::LinalgOp op, ArrayRef<Expr> counts,
              int64_t lanes, const Expr &begin, const Expr &end)
      : b(b), op(op), counts(counts), lanes(lanes), begin(begin), end(end),
        widener(b, lanes), vectorDim(hint(op, vectorDimName).value_or(0)),
        unrolledDim(hint(op, unrolledDimName)), indices(counts.size()) {
    if (unrolledDim)
      copies = counts[*unrolledDim].getConstant().value_or(1);
    findDependences();
  }

  void emit() {
    emitLevel(0);
    if (std::optional<int64_t> steps = hint(op, stepsName);
        steps && innermostLoop)
      (void)loopUnrollByFactor(innermostLoop, *steps);
  }

private:
  using DimSet = uint32_t;
  struct Accumulator {
    OpOperand *output;
    int64_t copy;
    Value value;
  };

  DimSet dimsOf(OpOperand &operand) {
    DimSet dims = 0;
    for (AffineExpr dim : op.getMatchingIndexingMap(&operand).getResults())
      dims |= 1U << cast<AffineDimExpr>(dim).getPosition();
    return dims;
  }
  DimSet unrolledSet() const { return unrolledDim ? 1U << *unrolledDim : 0; }
  DimSet allLoops() const {
    return ((1U << counts.size()) - 1) & ~unrolledSet();
  }
  /// How many dimensions must be entered before something can be computed.
  unsigned levelOf(DimSet dims) const {
    return std::bit_width(dims & ~unrolledSet());
  }
  int64_t copiesOf(DimSet dims) const {
    return dims & unrolledSet() ? copies : 1;
  }
  bool reducesLanes(OpOperand &output) {
    return lanes > 1 && !(dimsOf(output) & 1U << vectorDim);
  }
  vector::CombiningKind combinerOf(OpOperand &output) {
    return linalg::getCombinerOpKind(combiningOp(output))
        .value_or(vector::CombiningKind::ADD);
  }
  Operation *combiningOp(OpOperand &output) {
    return op.getMatchingYieldValue(&output)->get().getDefiningOp();
  }

  void findDependences();
  Lanes indexOf(unsigned dim, int64_t copy) {
    return dim == unrolledDim ? Lanes{b.value(copy)} : indices[dim];
  }
  Lanes lookup(Value value, int64_t copy) {
    auto found = values.find(value);
    if (found == values.end())
      return {value};
    return found->second[found->second.size() == 1 ? 0 : copy];
  }
  Lanes addressOf(const FlatMemory &memory, OpOperand &operand, int64_t copy);

  void emitLevel(unsigned level);
  void emitBody(unsigned level);
  void emitLoop(unsigned dim);
  void openOutput(OpOperand &output);
  void closeOutput(OpOperand &output, ValueRange results);

  Emitter &b;
  linalg::LinalgOp op;
  ArrayRef<Expr> counts;
  int64_t lanes;
  Expr begin, end;
  Widener widener;
  int64_t vectorDim;
  std::optional<int64_t> unrolledDim;
  int64_t copies = 1;

  DenseMap<Value, DimSet> valueDims;
  DenseMap<Operation *, DimSet> opDims;
  DenseMap<Value, SmallVector<Lanes, 1>> values;
  SmallVector<Lanes> indices;
  SmallVector<Accumulator> accumulators;
  scf::ForOp innermostLoop;
};

void NestEmitter::findDependences() {
  for (OpOperand &operand : op->getOpOperands())
    valueDims[op.getMatchingBlockArgument(&operand)] =
        dimsOf(operand) | (op.isDpsInit(&operand) ? allLoops() : 0);
  for (Operation &inner : op.getBlock()->without_terminator()) {
    DimSet dims = inner.getNumResults() == 0 ? allLoops() : 0;
    for (Value operand : inner.getOperands())
      dims |= valueDims.lookup(operand);
    if (auto index = dyn_cast<linalg::IndexOp>(inner))
      dims = 1U << index.getDim();
    opDims[&inner] = dims;
    for (Value result : inner.getResults())
      valueDims[result] = dims;
  }
}

Lanes NestEmitter::addressOf(const FlatMemory &memory, OpOperand &operand,
                             int64_t copy) {
  return widener.address(
      memory,
      llvm::map_to_vector(op.getMatchingIndexingMap(&operand).getResults(),
                          [&](AffineExpr dim) {
                            return indexOf(
                                cast<AffineDimExpr>(dim).getPosition(), copy);
                          }));
}

void NestEmitter::openOutput(OpOperand &output) {
  FlatMemory memory(b, output.get());
  Value argument = op.getMatchingBlockArgument(&output);
  for (int64_t copy = 0; copy < copiesOf(dimsOf(output)); ++copy) {
    // Only a sum minds starting every lane from the same element.
    bool startsFromZero = argument.use_empty() ||
                          (reducesLanes(output) &&
                           combinerOf(output) == vector::CombiningKind::ADD);
    Lanes initial = startsFromZero
                        ? Lanes{b.value(0, argument.getType())}
                        : widener.load(memory, addressOf(memory, output, copy));
    accumulators.push_back({&output, copy, widener.spread(initial)});
  }
}

void NestEmitter::closeOutput(OpOperand &output, ValueRange results) {
  FlatMemory memory(b, output.get());
  vector::CombiningKind kind =
      reducesLanes(output) ? combinerOf(output) : vector::CombiningKind();
  SmallVector<Value> reduced;
  if (reducesLanes(output))
    reduced = widener.reduce(kind, results);
  for (auto [copy, value] : llvm::enumerate(results)) {
    Lanes address = addressOf(memory, output, static_cast<int64_t>(copy));
    Lanes result =
        reduced.empty() ? widener.varying(value) : Lanes{reduced[copy]};
    if (!reduced.empty() && kind == vector::CombiningKind::ADD)
      result.value =
          (b(widener.load(memory, address).value) + b(result.value)).getValue();
    widener.store(result, memory, address);
  }
}

void NestEmitter::emitBody(unsigned level) {
  // Unrolled copies go one after another, so that few values are live at once.
  auto emitCopy = [&](int64_t copy, bool unrolled) {
    auto isDue = [&](DimSet dims) {
      return levelOf(dims) == level && (copiesOf(dims) > 1) == unrolled;
    };
    for (OpOperand *input : op.getDpsInputOperands()) {
      Value argument = op.getMatchingBlockArgument(input);
      if (argument.use_empty() || !isDue(dimsOf(*input)))
        continue;
      Lanes element{input->get()};
      if (isa<MemRefType>(input->get().getType())) {
        FlatMemory memory(b, input->get());
        element = widener.load(memory, addressOf(memory, *input, copy));
      }
      values[argument].push_back(element);
    }
    for (Operation &inner : op.getBlock()->without_terminator()) {
      if (!isDue(opDims[&inner]))
        continue;
      auto operands = llvm::map_to_vector(
          inner.getOperands(), [&](Value x) { return lookup(x, copy); });
      auto index = dyn_cast<linalg::IndexOp>(inner);
      Lanes result = index ? indexOf(index.getDim(), copy)
                           : widener.emit(&inner, operands);
      if (result.value)
        values[inner.getResult(0)].push_back(result);
    }
  };
  emitCopy(0, /*unrolled=*/false);
  for (int64_t copy = 0; copies > 1 && copy < copies; ++copy)
    emitCopy(copy, /*unrolled=*/true);
}

void NestEmitter::emitLevel(unsigned level) {
  size_t outerCount = accumulators.size();
  for (OpOperand &output : op.getDpsInitsMutable())
    if (levelOf(dimsOf(output)) == level)
      openOutput(output);

  bool innermost = level == levelOf(allLoops());
  if (innermost)
    for (const Accumulator &its : accumulators)
      values[op.getMatchingBlockArgument(its.output)].push_back(
          widener.varying(its.value));
  emitBody(level);
  if (innermost)
    for (Accumulator &its : accumulators)
      its.value = widener.spread(
          lookup(op.getMatchingYieldValue(its.output)->get(), its.copy));
  else
    emitLoop(level);

  for (size_t i = outerCount; i < accumulators.size();) {
    OpOperand &output = *accumulators[i].output;
    SmallVector<Value> results;
    for (; i < accumulators.size() && accumulators[i].output == &output; ++i)
      results.push_back(accumulators[i].value);
    closeOutput(output, results);
  }
  accumulators.truncate(outerCount);
}

void NestEmitter::emitLoop(unsigned dim) {
  bool isVector = dim == vectorDim;
  Expr from = isVector ? begin : 0, to = isVector ? end : counts[dim];
  int64_t step = isVector ? lanes : 1;
  auto enter = [&](Value index) {
    indices[dim] = {index, step > 1 ? 1 : 0};
    emitLevel(dim + 1);
  };
  if (dim == unrolledDim || (to - from).is(step)) {
    enter(b.value(from));
    return;
  }

  auto carried = [&] {
    return llvm::map_to_vector(accumulators, [](auto &x) { return x.value; });
  };
  auto carry = [&](ValueRange from) {
    for (auto [accumulator, value] : llvm::zip(accumulators, from))
      accumulator.value = value;
  };
  Value first = b.value(from), last = b.value(to), stride = b.value(step);
  auto loop =
      scf::ForOp::create(b, first, last, stride, carried(),
                         [](OpBuilder &, Location, Value, ValueRange) {});
  b.setInsertionPointToStart(loop.getBody());
  carry(loop.getRegionIterArgs());
  enter(loop.getInductionVar());
  scf::YieldOp::create(b, carried());
  b.setInsertionPointAfter(loop);
  carry(loop.getResults());
  if (dim + 1 == levelOf(allLoops()))
    innermostLoop = loop;
}

/// Whole vectors first, then what is left one element at a time.
void vectorizeNest(Emitter &b, linalg::LinalgOp op, int64_t lanes) {
  SmallVector<Expr> counts = loopCounts(b, op);
  Expr count = counts[hint(op, vectorDimName).value_or(0)];
  Expr whole = count / lanes * lanes;
  if (!whole.is(0))
    NestEmitter(b, op, counts, lanes, 0, whole).emit();
  if (lanes > 1)
    b.ifThen(whole < count,
             [&] { NestEmitter(b, op, counts, 1, whole, count).emit(); });
}

struct VectorizePass : impl::VectorizeBase<VectorizePass> {
  void runOnOperation() override {
    getOperation().walk<WalkOrder::PreOrder>([](Operation *op) {
      Emitter b(op->getLoc(), op);
      int64_t lanes = hint(op, lanesName).value_or(1);
      if (auto transpose = dyn_cast<linalg::TransposeOp>(op);
          transpose && lanes > 1) {
        vectorizeTranspose(b, transpose, lanes);
      } else if (auto nest = dyn_cast<linalg::LinalgOp>(op)) {
        vectorizeNest(b, nest, lanes);
      } else if (isa<kernel::LoadOp, kernel::PrefetchOp>(op)) {
        auto operands = llvm::map_to_vector(op->getOperands(),
                                            [](Value x) { return Lanes{x}; });
        if (Value result = Widener(b, 1).emit(op, operands).value)
          op->getResult(0).replaceAllUsesWith(result);
      } else {
        return WalkResult::advance();
      }
      op->erase();
      return WalkResult::skip();
    });
  }
};

} // namespace
} // namespace attn::cpu
