#include "CPU/Lowering/BF16.h"

#include "CPU/CPUOps.h"
#include "CPU/Tiles.h"
#include "Codegen/Math.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace attn::cpu {

/// AVX2 would take two instructions to widen eight bf16 numbers. A broadcast is
/// only a load, and one shuffle within its halves does the rest.
static void widenByShuffles(arith::ExtFOp op) {
  constexpr int64_t lanes = 8;
  auto load = op.getIn().getDefiningOp<vector::LoadOp>();
  if (!load || !getElementTypeOrSelf(load).isBF16())
    return;
  int64_t count = load.getVectorType().getNumElements();
  if (count % lanes != 0)
    return;
  SmallVector<int64_t> repeat, spread;
  for (int64_t lane = 0; lane < 2 * lanes; ++lane)
    repeat.push_back(lane % lanes);
  for (int64_t lane = 0; lane < lanes; ++lane)
    spread.append({2 * lanes, lane + lane / (lanes / 2) * lanes});

  Emitter b(op.getLoc(), load);
  auto vectorOf = [&](Type element) { return VectorType::get(lanes, element); };
  Value zeros = b.value(0, VectorType::get(2 * lanes, b.getI16Type()));
  Value result = b.value(0, op.getType());
  for (int64_t first = 0; first < count; first += lanes) {
    Value part =
        vector::LoadOp::create(b, vectorOf(b.getBF16Type()), load.getBase(),
                               b.value(b(load.getIndices()[0]) + first));
    part = arith::BitcastOp::create(b, vectorOf(b.getI16Type()), part);
    part = vector::ShuffleOp::create(b, part, part, repeat);
    part = vector::ShuffleOp::create(b, part, zeros, spread);
    part = vector::BitCastOp::create(b, vectorOf(b.getF32Type()), part);
    result =
        b.createOrFold<vector::InsertStridedSliceOp>(part, result, first, 1);
  }
  op.replaceAllUsesWith(result);
  op.erase();
}

/// The lanes of AVX-512's instruction.
static constexpr int64_t pairLanes = 16;

static Value dotByInstruction(Emitter &b, PairDotOp op, int64_t count) {
  auto halves = VectorType::get(2 * pairLanes, b.getBF16Type());
  Value result = op.getSum();
  for (int64_t first = 0; first < count; first += pairLanes) {
    auto partOf = [&](Value whole) {
      return b.createOrFold<vector::ShuffleOp>(
          whole, whole, llvm::to_vector(llvm::seq(first, first + pairLanes)));
    };
    Value sum = partOf(op.getSum());
    SmallVector<Value> operands{sum};
    for (Value pairs : {op.getX(), op.getY()})
      operands.push_back(LLVM::BitcastOp::create(b, halves, partOf(pairs)));
    sum = LLVM::CallIntrinsicOp::create(
              b, sum.getType(),
              b.getStringAttr("llvm.x86.avx512bf16.dpbf16ps.512"), operands)
              .getResult(0);
    result =
        b.createOrFold<vector::InsertStridedSliceOp>(sum, result, first, 1);
  }
  return result;
}

/// In the instruction's order, with its roundings.
static Value dotByMultiplyAdds(Emitter &b, PairDotOp op) {
  Type floats = op.getType(), integers = withElement(floats, b.getI32Type());
  auto half = [&](Value pairs, bool high) {
    Expr bits = b.make<arith::BitcastOp>(integers, pairs);
    bits = high ? bits & -0x10000 : bits * 0x10000;
    return b.make<arith::BitcastOp>(floats, bits);
  };
  Expr sum = b(op.getSum());
  for (bool high : {true, false})
    sum = fma(half(op.getX(), high), half(op.getY(), high), sum);
  return sum.getValue();
}

void expandBF16(Operation *function) {
  if (function->hasAttr(shufflesName))
    function->walk(widenByShuffles);
  function->walk([&](PairDotOp op) {
    Emitter b(op.getLoc(), op);
    auto type = dyn_cast<VectorType>(op.getType());
    bool isNative = function->hasAttr(pairsName) && type &&
                    type.getNumElements() % pairLanes == 0;
    op.replaceAllUsesWith(isNative
                              ? dotByInstruction(b, op, type.getNumElements())
                              : dotByMultiplyAdds(b, op));
    op.erase();
  });
}

} // namespace attn::cpu
