// Upstream's vectorizer takes a linalg op whole, with no loads in its body.
// Tiles here are trimmed at run time and read their operands through loads, so
// this one keeps the loops and widens the body.

#include "CPU/Emit/Task.h"
#include "CPU/Lowering/Lanes.h"
#include "CPU/Passes.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"

using namespace mlir;

namespace attn::cpu {

#define GEN_PASS_DEF_VECTORIZE
#include "CPU/Passes.h.inc"

namespace {

std::optional<int64_t> hint(Operation *op, StringRef name) {
  auto value = op->getAttrOfType<IntegerAttr>(name);
  return value ? std::optional(value.getInt()) : std::nullopt;
}

ArrayRef<int64_t> unrolledDimsOf(Operation *op) {
  auto dims = op->getAttrOfType<DenseI64ArrayAttr>(unrolledDimsName);
  return dims ? dims.asArrayRef() : ArrayRef<int64_t>();
}

SmallVector<Expr> loopCounts(Emitter &b, linalg::LinalgOp op) {
  SmallVector<Expr> counts;
  for (unsigned dim = 0; dim < op.getNumLoops(); ++dim) {
    Value operand;
    unsigned axis = 0;
    (void)op.mapIterationSpaceDimToOperandDim(dim, operand, axis);
    // `memref.dim` does not fold to a constant that the type leaves out.
    auto tile = operand.getDefiningOp<memref::ReinterpretCastOp>();
    counts.push_back(tile && tile.isDynamicSize(axis)
                         ? b(tile.getDynamicSize(axis))
                         : b.make<memref::DimOp>(operand, axis));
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
        indices(counts.size()) {
    for (int64_t dim : llvm::reverse(unrolledDimsOf(op))) {
      unrolled.push_back({dim, counts[dim].getConstant().value_or(1), copies});
      copies *= unrolled.back().count;
      unrolledSet |= 1U << dim;
    }
    findDependences();
    // Loops keep pointers to the accumulators.
    accumulators.reserve(op.getNumDpsInits() * copies);
  }

  void emit() { emitLevel(0); }
  /// For a range of at least one vector: the last one is moved back to fit.
  void emitOverlapping() {
    lastStart = end - lanes;
    emit();
  }

private:
  using DimSet = uint32_t;
  /// Copies of the body are numbered with one digit for each such dimension.
  struct Unrolled {
    int64_t dim, count, place;
    int64_t digitOf(int64_t copy) const { return copy / place % count; }
  };
  struct OpenOutput {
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

  DimSet allLoops() const { return ((1U << counts.size()) - 1) & ~unrolledSet; }
  /// How many dimensions must be entered before something can be computed.
  unsigned levelOf(DimSet dims) const {
    return std::bit_width(dims & ~unrolledSet);
  }
  /// The first copy that agrees with `copy` along `dims`.
  int64_t firstLike(int64_t copy, DimSet dims) const {
    int64_t first = 0;
    for (const Unrolled &its : unrolled)
      if (dims & 1U << its.dim)
        first += its.digitOf(copy) * its.place;
    return first;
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
    for (const Unrolled &its : unrolled)
      if (its.dim == dim)
        return {b.value(its.digitOf(copy))};
    return indices[dim];
  }
  Lanes lookup(Value value, int64_t copy) {
    auto found = values.find({value, firstLike(copy, valueDims.lookup(value))});
    return found == values.end() ? Lanes{value} : found->second;
  }
  Lanes addressOf(const FlatMemory &memory, OpOperand &operand, int64_t copy);

  void emitLevel(unsigned level);
  void emitBody(unsigned level);
  void emitLoop(unsigned dim);
  void emitTrips(unsigned dim, const Expr &from, const Expr &to, int64_t steps);
  void openOutput(OpOperand &output);
  void closeOutput(ArrayRef<OpenOutput> results);
  int64_t adjacentCopies(OpOperand &output, const FlatMemory &memory);

  Emitter &b;
  linalg::LinalgOp op;
  ArrayRef<Expr> counts;
  int64_t lanes;
  Expr begin, end;
  std::optional<Expr> lastStart;
  Widener widener;
  int64_t vectorDim;
  /// The lowest digit first.
  SmallVector<Unrolled, 2> unrolled;
  DimSet unrolledSet = 0;
  int64_t copies = 1;
  bool startsTrip = true;

  DenseMap<Value, DimSet> valueDims;
  DenseMap<Operation *, DimSet> opDims;
  DenseMap<std::pair<Value, int64_t>, Lanes> values;
  SmallVector<Lanes> indices;
  SmallVector<OpenOutput> accumulators;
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
  for (int64_t copy = 0; copy < copies; ++copy) {
    if (firstLike(copy, dimsOf(output)) != copy)
      continue;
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

/// How many consecutive copies have consecutive elements of `output`.
int64_t NestEmitter::adjacentCopies(OpOperand &output,
                                    const FlatMemory &memory) {
  if (unrolled.empty())
    return 1;
  std::optional<unsigned> axis =
      op.getMatchingIndexingMap(&output).getResultPosition(
          b.getAffineDimExpr(unrolled.front().dim));
  return axis && memory.strides[*axis].is(1) ? unrolled.front().count : 1;
}

void NestEmitter::closeOutput(ArrayRef<OpenOutput> results) {
  OpOperand &output = *results.front().output;
  FlatMemory memory(b, output.get());
  if (!reducesLanes(output)) {
    for (const OpenOutput &its : results)
      widener.store(widener.varying(its.value), memory,
                    addressOf(memory, output, its.copy));
    return;
  }
  vector::CombiningKind kind = combinerOf(output);
  int64_t run = std::gcd(adjacentCopies(output, memory), 4);
  if (results.size() % 4 != 0 || lanes < 4)
    run = 1;
  Widener narrow(b, run);
  SmallVector<Value> reduced = widener.reduce(
      kind, llvm::map_to_vector(results, [](auto &x) { return x.value; }), run);
  for (auto [number, value] : llvm::enumerate(reduced)) {
    Lanes address = addressOf(memory, output, results[number * run].copy);
    address.step = run > 1 ? 1 : 0;
    Expr result = b(value);
    if (kind == vector::CombiningKind::ADD)
      result = b(narrow.load(memory, address).value) + result;
    narrow.store(narrow.varying(result.getValue()), memory, address);
  }
}

void NestEmitter::emitBody(unsigned level) {
  // Unrolled copies go one after another, so that few values are live at once.
  for (int64_t copy = 0; copy < copies; ++copy) {
    auto isDue = [&](DimSet dims) {
      return levelOf(dims) == level && firstLike(copy, dims) == copy;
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
      values[{argument, copy}] = element;
    }
    for (Operation &inner : op.getBlock()->without_terminator()) {
      if (!isDue(opDims[&inner]) || (isa<PrefetchOp>(inner) && !startsTrip))
        continue;
      auto operands = llvm::map_to_vector(
          inner.getOperands(), [&](Value x) { return lookup(x, copy); });
      auto index = dyn_cast<linalg::IndexOp>(inner);
      Lanes result = index ? indexOf(index.getDim(), copy)
                           : widener.emit(&inner, operands);
      if (result.value)
        values[{inner.getResult(0), copy}] = result;
    }
  }
}

void NestEmitter::emitLevel(unsigned level) {
  size_t outerCount = accumulators.size();
  for (OpOperand &output : op.getDpsInitsMutable())
    if (levelOf(dimsOf(output)) == level)
      openOutput(output);

  bool innermost = level == levelOf(allLoops());
  if (innermost)
    for (const OpenOutput &its : accumulators)
      values[{op.getMatchingBlockArgument(its.output), its.copy}] =
          widener.varying(its.value);
  emitBody(level);
  if (innermost)
    for (OpenOutput &its : accumulators)
      its.value = widener.spread(
          lookup(op.getMatchingYieldValue(its.output)->get(), its.copy));
  else
    emitLoop(level);

  for (auto own = ArrayRef(accumulators).drop_front(outerCount);
       !own.empty();) {
    auto results = own.take_while(
        [&](const OpenOutput &its) { return its.output == own[0].output; });
    closeOutput(results);
    own = own.drop_front(results.size());
  }
  accumulators.truncate(outerCount);
}

void NestEmitter::emitLoop(unsigned dim) {
  bool isVector = dim == vectorDim;
  Expr from = isVector ? begin : 0, to = isVector ? end : counts[dim];
  int64_t step = isVector ? lanes : 1;
  if (unrolledSet & 1U << dim) {
    emitLevel(dim + 1);
    return;
  }
  // One vector's worth of the last dimension takes no loop.
  unsigned last = levelOf(allLoops()) - 1;
  if (last == vectorDim && (end - begin).is(lanes))
    --last;
  int64_t steps = dim == last ? hint(op, stepsName).value_or(1) : 1;
  Expr border =
      steps == 1 ? to : from + (to - from) / (steps * step) * (steps * step);
  emitTrips(dim, from, border, steps);
  if (steps > 1)
    emitTrips(dim, border, to, 1);
}

void NestEmitter::emitTrips(unsigned dim, const Expr &from, const Expr &to,
                            int64_t steps) {
  int64_t step = dim == vectorDim ? lanes : 1;
  auto emitTrip = [&](const Expr &first) {
    for (int64_t i = 0; i < steps; ++i) {
      Expr index = first + i * step;
      if (lastStart && dim == vectorDim)
        index = min(index, *lastStart);
      indices[dim] = {b.value(index), step > 1 ? 1 : 0};
      if (steps > 1)
        startsTrip = i == 0;
      emitLevel(dim + 1);
    }
    if (steps > 1)
      startsTrip = true;
  };
  if (Expr length = to - from; length.is(0) || length.is(steps * step)) {
    if (!length.is(0))
      emitTrip(from);
    return;
  }

  auto carried =
      llvm::map_to_vector(accumulators, [](auto &x) { return &x.value; });
  b.forRange(from, to, steps * step, carried, emitTrip);
}

/// Whole vectors first. What is left takes one more vector if that may overlap
/// the one before, or else one element at a time.
void vectorizeNest(Emitter &b, linalg::LinalgOp op, int64_t lanes) {
  SmallVector<Expr> counts = loopCounts(b, op);
  Expr count = counts[hint(op, vectorDimName).value_or(0)];
  Expr whole = count / lanes * lanes;
  if (op->hasAttr(idempotentName) && lanes > 1 && !(count % lanes).is(0)) {
    b.ifThen(
        count >= lanes,
        [&] { NestEmitter(b, op, counts, lanes, 0, count).emitOverlapping(); },
        [&] { NestEmitter(b, op, counts, 1, 0, count).emit(); });
    return;
  }
  if (!whole.is(0))
    NestEmitter(b, op, counts, lanes, 0, whole).emit();
  // Of many vectors, too much may be left for that.
  if (int64_t fewer = lanes / 8; fewer >= 8 && !count.getConstant()) {
    Expr begin = std::exchange(whole, count / fewer * fewer);
    b.ifThen(begin < whole,
             [&] { NestEmitter(b, op, counts, fewer, begin, whole).emit(); });
  }
  if (lanes > 1)
    b.ifThen(whole < count,
             [&] { NestEmitter(b, op, counts, 1, whole, count).emit(); });
}

/// The emitter walks buffers whose subscripts are the loops' own indices.
LogicalResult checkIsSupported(linalg::LinalgOp op) {
  auto refuse = [&] { return op.emitOpError("cannot be vectorized: "); };
  if (!op.hasPureBufferSemantics())
    return refuse() << "it is not on buffers";
  if (op.getNumLoops() == 0 || op.getNumLoops() >= 32)
    return refuse() << "it does not have from 1 to 31 loops";
  for (AffineMap map : op.getIndexingMapsArray())
    if (!llvm::all_of(map.getResults(), llvm::IsaPred<AffineDimExpr>))
      return refuse() << "a subscript is not a loop's own index";
  return success();
}

/// Whether each trip has enough vector arithmetic to want every register.
bool isHot(linalg::LinalgOp op) {
  constexpr int64_t enough = 8;
  int64_t work = 0;
  // What is the same in every trip is computed ahead of the loops.
  DenseSet<Value> varying(llvm::from_range, op.getBlock()->getArguments());
  for (Operation &inner : *op.getBlock()) {
    if (!isa<linalg::IndexOp>(inner) &&
        llvm::none_of(inner.getOperands(),
                      [&](Value x) { return varying.contains(x); }))
      continue;
    varying.insert_range(inner.getResults());
    if (isa<math::MathDialect>(inner.getDialect()))
      work += isa<math::FmaOp, math::AbsFOp>(inner) ? 1 : enough;
    else if (inner.hasTrait<OpTrait::SameOperandsAndResultType>() &&
             !isa<arith::MaxNumFOp>(inner))
      work += inner.getResult(0).getType().isIndex() ? 0 : 1;
  }
  for (int64_t dim : unrolledDimsOf(op))
    work *= std::max<int64_t>(op.getStaticLoopRanges()[dim], 1);
  return hint(op, lanesName) > 1 &&
         work * hint(op, stepsName).value_or(1) >= enough;
}

/// How deeply loops will nest in `op`, once it is vectorized.
int64_t loopDepthOf(Operation *op) {
  int64_t depth = 0;
  if (auto nest = dyn_cast<linalg::LinalgOp>(op)) {
    for (auto [dim, count] : llvm::enumerate(nest.getStaticLoopRanges())) {
      bool isVector = std::cmp_equal(dim, hint(op, vectorDimName).value_or(0));
      int64_t step = isVector ? hint(op, lanesName).value_or(1) : 1;
      depth += !llvm::is_contained(unrolledDimsOf(op), dim) && count != step &&
               count != step * hint(op, stepsName).value_or(1);
    }
    return depth;
  }
  for (Region &region : op->getRegions())
    for (Operation &inner : region.getOps())
      depth = std::max(depth, loopDepthOf(&inner));
  return depth + (isa<LoopLikeOpInterface, MicroKernelOp>(op) ? 1 : 0);
}

/// A micro-kernel takes in the loops around a hot op until it is two deep, so
/// that calls are rare. The task keeps its outermost loop, to poll for a stop.
void markMicroKernel(linalg::LinalgOp op) {
  if (op->getParentOfType<MicroKernelOp>() || !isHot(op))
    return;
  Operation *nest = op;
  while (auto loop = nest->getParentOfType<LoopLikeOpInterface>()) {
    if (loopDepthOf(loop) > 2 || loop->getNumResults() > 0 ||
        !loop->getParentOfType<LoopLikeOpInterface>())
      break;
    nest = loop;
  }
  if (loopDepthOf(nest) == 0)
    return;
  OpBuilder b(nest);
  Block &body =
      MicroKernelOp::create(b, op.getLoc()).getRegion().emplaceBlock();
  nest->moveBefore(&body, body.end());
}

struct VectorizePass : impl::VectorizeBase<VectorizePass> {
  void runOnOperation() override {
    auto check = [](linalg::LinalgOp op) {
      return WalkResult(checkIsSupported(op));
    };
    if (getOperation().walk(check).wasInterrupted())
      return signalPassFailure();
    SmallVector<linalg::LinalgOp> nests;
    getOperation().walk([&](linalg::LinalgOp op) { nests.push_back(op); });
    llvm::for_each(nests, markMicroKernel);
    getOperation().walk<WalkOrder::PreOrder>([](Operation *op) {
      Emitter b(op->getLoc(), op);
      int64_t lanes = hint(op, lanesName).value_or(1);
      if (auto transpose = dyn_cast<linalg::TransposeOp>(op);
          transpose && lanes > 1) {
        vectorizeTranspose(b, transpose, lanes);
      } else if (auto nest = dyn_cast<linalg::LinalgOp>(op)) {
        vectorizeNest(b, nest, lanes);
      } else if (isa<kernel::LoadOp, PrefetchOp>(op)) {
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
