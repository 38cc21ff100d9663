#include "CPU/Lowering/Lanes.h"
#include "CPU/Passes.h"
#include "CPU/Products/MicroKernel.h"

using namespace mlir;

namespace attn::cpu {

#define GEN_PASS_DEF_BLOCKPRODUCTS
#include "CPU/Passes.h.inc"

namespace {

/// How to multiply operands of one type.
struct MicroKernelKind {
  TypeID operand, sum;
  /// Adds the products of the numbers that are packed in `lhs` and `rhs`. Null
  /// where each element is one number, as in `linalg.matmul`.
  Expr (*addPacked)(Emitter &b, Value lhs, Value rhs, Value sum);
};

const MicroKernelKind *findMicroKernel(ContractOp op) {
  static const MicroKernelKind kinds[] = {
      {Float32Type::getTypeID(), Float32Type::getTypeID(), nullptr},
      {Float64Type::getTypeID(), Float64Type::getTypeID(), nullptr},
      {BFloat16Type::getTypeID(), Float32Type::getTypeID(),
       [](Emitter &b, Value lhs, Value rhs, Value sum) {
         return b.make<PairDotOp>(sum, rhs, lhs);
       }}};
  const MicroKernelKind *found = llvm::find_if(kinds, [&](auto &kind) {
    return kind.operand == op.getOperandType().getTypeID() &&
           kind.sum == op.getSumType().getTypeID();
  });
  return found == std::end(kinds) ? nullptr : found;
}

/// Repeats a region for `arguments`, and gives what it yields, if anything.
Value instantiate(Emitter &b, Region &region, ValueRange arguments) {
  IRMapping mapping;
  mapping.map(region.getArguments(), arguments);
  for (Operation &op : region.front()) {
    if (auto yield = dyn_cast<YieldLhsOp>(op))
      return mapping.lookupOrDefault(yield.getRows());
    Operation *copy = b.clone(op, mapping);
    if (SmallVector<Value> folded;
        succeeded(b.tryFold(copy, folded)) && !folded.empty()) {
      mapping.map(op.getResults(), folded);
      copy->erase();
    }
  }
  return nullptr;
}

/// A part of `matrix`, from `row` and `column`.
Value slice(Emitter &b, const FlatMemory &matrix, const Expr &row,
            const Expr &column, ArrayRef<Expr> sizes) {
  assert(matrix.strides.size() == 2 && sizes.size() == 2);
  auto folded = [&](const Expr &x) { return b.fold(x); };
  Expr offset =
      matrix.offset + row * matrix.strides[0] + column * matrix.strides[1];
  return memref::ReinterpretCastOp::create(
      b, matrix.buffer, folded(offset), llvm::map_to_vector(sizes, folded),
      llvm::map_to_vector(matrix.strides, folded));
}

/// Gives what to emit in each trip of a block's loop, of `steps` steps of k.
std::function<void()> planPrefetches(Emitter &b, ContractOp op, int64_t steps) {
  if (!op.getQueue())
    return [] {};
  constexpr int64_t whole = PrefetchOp::whole;
  int64_t end = op.getPiecesAttr()[0], pieceBytes = op.getPiecesAttr()[1];
  // At this pace one tile's product fetches the next one's operands, in f32.
  int64_t tripBytes = steps * op.getBlock()[1] * 2;
  auto parts = static_cast<int64_t>(
      llvm::bit_floor<uint64_t>(std::max<int64_t>(pieceBytes / tripBytes, 1)));
  int64_t takes = tripBytes >= 2 * pieceBytes ? 2 : 1;
  Expr left = max(end * whole - b(memref::LoadOp::create(b, op.getNext())), 0);
  // The last pieces are spread over the whole loop, which needs no test then.
  auto most =
      llvm::PowerOf2Ceil(std::max<uint64_t>(op.getUsualK() / steps, 1) * takes);
  Value advance = b.value(min(ceilDiv(left, most), whole / parts));
  return [=, &b]() mutable {
    for (int64_t i = 0; i < takes; ++i)
      PrefetchOp::create(b, op.getQueue(), op.getNext(), advance, pieceBytes,
                         parts, llvm::NextPowerOf2(end));
  };
}

/// Emits the `count` x `lanes` sums from row `first`, and their epilogue.
void emitRegisterBlock(Emitter &b, ContractOp op, const MicroKernelKind &kind,
                       const Expr &first, int64_t count, int64_t lanes) {
  Value registers = b.stack(MemRefType::get(count * lanes, op.getSumType()));
  Value sums = memref::ReinterpretCastOp::create(
      b, MemRefType::get({count, lanes}, op.getSumType()), registers, 0,
      {count, lanes}, {lanes, 1});
  SmallVector<Value> place{b.value(first), b.value(count)};
  FlatMemory lhs(b, instantiate(b, op.getLhs(), place)), rhs(b, op.getRhs());

  auto annotate = [&](Operation *nest, int64_t vectorDim, int64_t steps) {
    nest->setAttr(vectorDimName, b.getI64IntegerAttr(vectorDim));
    nest->setAttr(lanesName, b.getI64IntegerAttr(lanes));
    nest->setAttr(stepsName, b.getI64IntegerAttr(steps));
  };
  auto keepInRegisters = [&](Operation *nest, int64_t steps) {
    annotate(nest, /*vectorDim=*/1, steps);
    nest->setAttr(unrolledDimsName, b.getDenseI64ArrayAttr(0));
  };
  // Takes `length` steps of k. Without `step`, they are multiply-adds.
  auto emitSteps = [&](const Expr &from, const Expr &length, int64_t steps,
                       decltype(kind.addPacked) step) {
    Value inputs[] = {slice(b, lhs, 0, from, {count, length}),
                      slice(b, rhs, from, 0, {length, lanes})};
    if (!step)
      return keepInRegisters(linalg::MatmulOp::create(b, inputs, sums), steps);
    using enum utils::IteratorType;
    auto body = [&](OpBuilder &nested, Location loc, ValueRange x) {
      Emitter inner(loc, nested);
      linalg::YieldOp::create(inner, step(inner, x[0], x[1], x[2]).getValue());
    };
    keepInRegisters(
        linalg::GenericOp::create(
            b, inputs, sums,
            linalg::MatmulOp::getDefaultIndexingMaps(b.getContext()),
            {parallel, parallel, reduction}, body),
        steps);
  };

  // Starting from a product, not from zeros, lets the last block's stores drain
  // behind this one's arithmetic.
  int64_t done = kind.addPacked ? 0 : 1;
  if (kind.addPacked)
    keepInRegisters(
        linalg::FillOp::create(b, b.value(0, op.getSumType()), sums), 1);
  else
    emitSteps(0, 1, 1, [](Emitter &b, Value lhs, Value rhs, Value) {
      return b(lhs) * b(rhs);
    });

  // Branch predictors foresee the end of a loop of up to this many trips.
  constexpr uint64_t predictable = 32;
  auto steps = static_cast<int64_t>(
      std::clamp(llvm::divideCeil(op.getUsualK(), predictable),
                 std::min<uint64_t>(2, op.getUnroll()), op.getUnroll()));
  std::function<void()> prefetch = planPrefetches(b, op, steps);
  Expr rest = b(op.getK()) - done, bulk = rest / steps * steps;
  b.forRange(0, bulk, steps, [&](const Expr &offset) {
    prefetch();
    emitSteps(offset + done, steps, steps, kind.addPacked);
  });
  emitSteps(bulk + done, rest - bulk, 1, kind.addPacked);

  place.append({b.value(lanes),
                memref::CastOp::create(
                    b, op.getEpilogue().getArgument(3).getType(), registers)});
  Operation *start = place.back().getDefiningOp();
  instantiate(b, op.getEpilogue(), place);
  // Steps, unlike unrolled dimensions, may be reduced over.
  for (Operation &made :
       llvm::make_range(start->getIterator(), b.getInsertionPoint()))
    if (isa<linalg::LinalgOp>(made))
      annotate(&made, /*vectorDim=*/0, count);
}

void blockProduct(ContractOp op, const MicroKernelKind &kind) {
  Emitter b(op.getLoc(), op);
  auto emitBlocks = [&](ArrayRef<int64_t> shape) {
    auto emitLoop = [&](Expr begin, Expr end, int64_t size) {
      Outlined microKernel(b);
      b.forRange(begin, end, size, [&](const Expr &first) {
        emitRegisterBlock(b, op, kind, first, size, shape[1]);
      });
    };
    forEachGroupSize(b(op.getM()), shape[0], emitLoop);
  };
  DenseI64ArrayAttr tail = op.getTailAttr();
  b.ifThen(
      tail ? b(op.getN()) > tail[1] : true, [&] { emitBlocks(op.getBlock()); },
      [&] { emitBlocks(tail); });
  op.erase();
}

struct BlockProductsPass : impl::BlockProductsBase<BlockProductsPass> {
  void runOnOperation() override {
    getOperation().walk([&](ContractOp op) {
      if (const MicroKernelKind *kind = findMicroKernel(op))
        return blockProduct(op, *kind);
      op.emitOpError("has no micro-kernel for ")
          << op.getOperandType() << " to " << op.getSumType();
      signalPassFailure();
    });
  }
};

} // namespace
} // namespace attn::cpu
