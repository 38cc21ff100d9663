// An ordered dot for one row, with the bits that it has in a whole tile.

#include "GPU/Schedules/Kernels.h"

using namespace mlir;

namespace attn::gpu {

/// For each piece, the two registers in which a lane holds its four terms of a
/// line. The instruction's terms start at `first`.
static SmallVector<std::array<Value, 2>> readTerms(const Thread &line,
                                                   const TileOperand &operand,
                                                   const AxisGroup &depth,
                                                   const Expr &first) {
  Emitter &b = line.b;
  SmallVector<std::array<Value, 2>> words(operand.pieces);
  for (int64_t word : {0, 1}) {
    SmallVector<Expr> halves[2];
    for (int64_t half : {0, 1}) {
      Thread at(&line);
      Expr place = b.indexCast(laneNumber(b) % 4 * 2, first.getType());
      Expr isInside = at.bindClamped(depth, first + place + (8 * word + half));
      halves[half] = splitIntoPieces(select(isInside, at[operand.value], 0.0),
                                     operand.type, operand.pieces,
                                     /*keepsInfinity=*/false);
    }
    auto bitsOf = [&](const Expr &x) {
      return b.make<arith::ExtUIOp>(
          b.getI32Type(), b.make<arith::BitcastOp>(b.getI16Type(), x));
    };
    for (auto [pair, low, high] : llvm::zip(words, halves[0], halves[1]))
      pair[word] = (bitsOf(low) | bitsOf(high) * 0x10000).getValue();
  }
  return words;
}

/// The row fills all 16 rows of an instruction, and each of four columns fills
/// two of its eight. Gives column `lane % 4` of the four from `first`.
static Expr multiplyFour(const GridSweep &sweep, const Form::DotProduct &dot,
                         const AxisGroup &depth, const Thread &row,
                         const Expr &first) {
  Emitter &b = sweep.b;
  Thread column(&row);
  column.bindClamped(sweep.columns, first + laneNumber(b) / 8);
  Variable sum(b, 0, b.getF32Type());
  auto addTerms = [&](const Expr &offset) {
    Expr from = b(b.value(offset, sweep.positionType));
    auto left = readTerms(row, dot.row, depth, from),
         right = readTerms(column, dot.column, depth, from);
    Expr start = dot.sumsApart() ? b.constant(0, b.getF32Type()) : sum.get();
    SmallVector<Value> sums(4, start.getValue());
    for (auto [i, j] : dot.getPiecePairs())
      multiplyFragments(b, dot.row.type,
                        {left[i][0], left[i][0], left[i][1], left[i][1]},
                        right[j], sums);
    sum.set(dot.sumsApart() ? sum.get() + b(sums[0]) : b(sums[0]));
  };
  b.forRange(0, depth.size, instructionDepth, addTerms);
  return sum.get();
}

Expr redoOrderedDot(const GridSweep &sweep, size_t number, const Thread &row,
                    const Expr &first) {
  Emitter &b = sweep.b;
  Variable own(b, 0, b.getF32Type());
  Expr lane = laneNumber(b);
  b.forRange(b.constant(0, lane.getType()), warpSize, 4, [&](const Expr &base) {
    Expr product = multiplyFour(sweep, sweep.form.dots[number],
                                sweep.depths[number], row, first + base);
    own.set(select(equal(lane / 4 * 4, base), product, own.get()));
  });
  return own.get();
}

} // namespace attn::gpu
