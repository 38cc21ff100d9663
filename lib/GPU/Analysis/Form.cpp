#include "GPU/Analysis/Form.h"

using namespace mlir;

namespace attn::gpu {

SmallVector<Expr> splitIntoPieces(Expr value, Type type, int64_t pieces,
                                  bool keepsInfinity) {
  Emitter &b = *value.getEmitter();
  SmallVector<Expr> result;
  while (true) {
    result.push_back(b.make<arith::TruncFOp>(type, value));
    if (std::ssize(result) == pieces)
      return result;
    Expr taken = b.make<arith::ExtFOp>(value.getType(), result.back());
    value = keepsInfinity ? select(equal(value, taken), 0.0, value - taken)
                          : value - taken;
  }
}

PiecePairs pairPieces(int64_t left, int64_t right, int64_t precision) {
  // Tensor cores cut their sums short, so the smallest terms go first.
  PiecePairs pairs;
  for (int64_t order = precision; order-- > 0;)
    for (int64_t i = 0; i < left && i <= order; ++i)
      if (order - i < right)
        pairs.emplace_back(i, order - i);
  return pairs;
}

PiecePairs Form::DotProduct::getPiecePairs() const {
  if (!op.getExchanged())
    return pairPieces(row.pieces, column.pieces, precision);
  PiecePairs pairs = pairPieces(column.pieces, row.pieces, precision);
  for (auto &[i, j] : pairs)
    std::swap(i, j);
  return pairs;
}

/// The 16-bit values that `value` is the exact sum of, largest first.
static SmallVector<Value, 3> findPieces(Value value) {
  Operation *op = value.getDefiningOp();
  if (isa_and_nonnull<arith::ExtFOp>(op))
    return {op->getOperand(0)};
  if (!op || !op->hasAttr(piecesName))
    return {};
  SmallVector<Value, 3> pieces = findPieces(op->getOperand(0));
  pieces.append(findPieces(op->getOperand(1)));
  return pieces;
}

static bool isF16(Value value) {
  SmallVector<Value, 3> pieces = findPieces(value);
  return pieces.size() == 1 && pieces[0].getType().isF16();
}

TileOperand Form::describe(Value value, AxisList lines, AxisList features,
                           bool inF16, int64_t pieces) const {
  Builder b(value.getContext());
  TileOperand operand{value,
                      inF16 ? b.getF16Type() : b.getBF16Type(),
                      pieces,
                      std::move(lines),
                      std::move(features),
                      false,
                      {}};
  SmallVector<Value, 3> exact = findPieces(value);
  bool isExact = !exact.empty() && exact[0].getType() == operand.type;
  if (isExact)
    operand.pieces = std::ssize(exact);
  else if (isByte(value))
    operand.pieces = 1;
  else if (isF16(value))
    operand.pieces = std::min<int64_t>(pieces, 2);

  operand.isTransposed =
      !operand.features.empty() &&
      liesAlong(body, value, operand.lines, operand.features);
  if (isExact && llvm::all_of(exact, [&](Value piece) {
        auto load = piece.getDefiningOp<kernel::LoadOp>();
        return load && body.isRun(Access(load), operand.getMinorAxes(), chunk);
      }))
    for (Value piece : exact)
      operand.copies.push_back(piece.getDefiningOp<kernel::LoadOp>());
  return operand;
}

void Form::orderAxes() {
  Body::Set tested = getTestedAxes();
  for (bool isTested : {true, false})
    for (Value axis : body.withRole(Role::Row))
      if (static_cast<bool>(tested & body.of(axis)) == isTested)
        rows.push_back(axis);

  // Such an axis shares an index with a batch axis.
  auto isRepeat = [&](Value axis) {
    return !(tested & body.of(axis)) &&
           llvm::any_of(body.getOps<kernel::LoadOp>(), [&](auto load) {
             return llvm::any_of(load.getIndices(), [&](Value index) {
               return (body.of(index) & body.of(axis)) &&
                      body.varies(index, Role::Batch) &&
                      !body.uses<kernel::LoadOp>(index);
             });
           });
  };
  AxisList all(body.withRole(Role::Column));
  bool hasTiles = !body.getOps<tile::ContractOp>().empty() && program.walk;
  for (Value axis : all)
    (hasTiles && axis != all.back() && isRepeat(axis) ? repeats : columns)
        .push_back(axis);
}

Form::Form(kernel::SweepOp op)
    : op(op), body(op), program(op), precision(getPrecision(op)) {
  orderAxes();
  for (tile::ContractOp dot : program.products) {
    bool inF16 = dot.getLhsType().isF16() && dot.getRhsType().isF16();
    int64_t own = getPrecision(dot, dot.getPrecisionAttr());
    dots.push_back(
        {dot, describe(dot.getLhs(), rows, dot.getDepth(), inF16, own),
         describe(dot.getRhs(), columns, dot.getDepth(), inF16, own), own});
  }
  for (const tile::Reduction &sum : program.reductions) {
    if (!sum.values)
      continue;
    // Only weights that are relative to a maximum are sure to lie in f16's
    // range.
    bool inF16 =
        precision == 2 && sum.contraction.getRhsType().isF16() && sum.rescale;
    consumers.push_back(
        {&sum,
         describe(sum.values, columns, AxisList(ArrayRef(sum.width)), inF16,
                  precision),
         inF16 ? 1 : precision});
  }
}

SmallVector<const TileOperand *> Form::getOperands() const {
  SmallVector<const TileOperand *> operands;
  for (const DotProduct &dot : dots)
    operands.append({&dot.row, &dot.column});
  for (const Consumer &consumer : consumers)
    operands.push_back(&consumer.values);
  return operands;
}

bool Form::isAllCopied() const {
  return llvm::none_of(getOperands(), [](const TileOperand *operand) {
    return operand->copies.empty();
  });
}

static int64_t padded(int64_t size) {
  return llvm::divideCeilSigned(std::max<int64_t>(size, 1), instructionDepth) *
         instructionDepth;
}

int64_t Form::getTileDepth(const DotProduct &dot, const GPUTiles &tiles) const {
  return std::min(padded(body.getSize(dot.row.features).value_or(tiles.depth)),
                  tiles.depth);
}

bool Form::isStepped(const GPUTiles &tiles) const {
  return llvm::any_of(dots, [&](const DotProduct &dot) {
    std::optional<int64_t> depth = body.getSize(dot.row.features);
    return !depth || *depth > tiles.depth;
  });
}

int64_t Form::getTileWidth(const Consumer &consumer,
                           const GPUTiles &tiles) const {
  std::optional<int64_t> width = body.getSize(consumer.values.features);
  if (!width)
    return tiles.width;
  int64_t shares = llvm::divideCeilSigned(padded(*width), tiles.width);
  return padded(llvm::divideCeilSigned(*width, shares));
}

const Form::DotProduct *Form::findSharedKeys(const Consumer &consumer,
                                             const GPUTiles &tiles) const {
  const TileOperand &values = consumer.values;
  auto isSame = [&](const DotProduct &dot) {
    const TileOperand &other = dot.column;
    auto readsAlike = [&](kernel::LoadOp x, kernel::LoadOp y) {
      return x.getMemref() == y.getMemref() && x.getGuard() == y.getGuard() &&
             x.getIndices().drop_back() == y.getIndices().drop_back() &&
             x.getIndices().back() == values.features.back() &&
             y.getIndices().back() == other.features.back();
    };
    return values.features.size() == 1 && other.features.size() == 1 &&
           body.getSize(values.features) == body.getSize(other.features) &&
           getTileWidth(consumer, tiles) == getTileDepth(dot, tiles) &&
           llvm::equal(values.copies, other.copies, readsAlike);
  };
  if (values.copies.empty() || isStepped(tiles))
    return nullptr;
  const DotProduct *dot = llvm::find_if(dots, isSame);
  return dot == dots.end() ? nullptr : dot;
}

} // namespace attn::gpu
