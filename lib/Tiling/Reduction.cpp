#include "Tiling/Reduction.h"

#include "Codegen/Softmax.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace attn::tiling {

using kernel::Combiner;
using Elements = SmallVector<Expr, 3>;

static constexpr StringLiteral adding = arith::AddFOp::getOperationName(),
                               maximising =
                                   arith::MaximumFOp::getOperationName();

Reduction::Reduction(Emitter &b, kernel::AccumulateOp op, const Strip &rows,
                     const Strip &width)
    : b(b), op(op), rows(rows), width(width) {
  if (op.getCombiner() != Combiner::Sum)
    state[op.getMax()] = makeFilled(b, rows, -INFINITY);
  if (op.getCombiner() != Combiner::Max)
    state[op.getTotal()] = makeFilled(b, rows, 0);
  if (op.getValue())
    state[op.getWeighted()] = makeFilled(b, {rows, width}, 0);
}

/// Online softmax: weights are relative to the largest score so far, so when
/// that grows, all that has been summed is scaled down to match.
TensorTile Reduction::weighSoftmax(const TensorTile &scores) {
  TensorTile &top = state[op.getMax()], &total = state[op.getTotal()];
  TensorTile own =
      reduceTile(b, scores, makeFilled(b, rows, -INFINITY), maximising);
  auto moved = mapTiles(b, {}, {own, top, total}, [&](ArrayRef<Expr> x) {
    Expr larger = max(x[0], x[1]), scale = softmaxWeight(b, x[1], larger);
    return Elements{scale, larger, x[2] * scale};
  });
  top = moved[1];
  total = moved[2];
  if (op.getValue()) {
    TensorTile &sum = state[op.getWeighted()];
    sum = mapTiles(b, moved[0], sum,
                   [](ArrayRef<Expr> x) { return Elements{x[0] * x[1]}; })[0];
  }
  return mapTiles(b, {scores, top}, makeEmpty(b, scores.strips, b.getF32Type()),
                  [&](ArrayRef<Expr> x) {
                    return Elements{softmaxWeight(b, x[0], x[1])};
                  })[0];
}

/// A column that is not kept has a weight of 0, but 0 · NaN is NaN. So values
/// that are not all finite are multiplied one kept column at a time.
void Reduction::addProducts(const TensorTile &weights, const TensorTile &values,
                            function_ref<TensorTile()> findKept) {
  TensorTile &sum = state[op.getWeighted()];
  TensorTile all = reduceTile(b, values, makeFilled(b, {}, 0), adding);
  Expr isFinite = b.make<math::IsFiniteOp>(
      b.make<tensor::ExtractOp>(all.tensor, ValueRange()).getValue());
  auto choice = scf::IfOp::create(b, sum.tensor.getType(), isFinite.getValue(),
                                  /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(choice.thenBlock());
  scf::YieldOp::create(b, multiplyTiles(b, weights, values, sum).tensor);
  b.setInsertionPointToStart(choice.elseBlock());
  TensorTile kept = findKept();
  auto guarded =
      mapTiles(b, {kept, weights, values}, sum, [&](ArrayRef<Expr> x) {
        return Elements{x[3] +
                        select(equal(x[0], -INFINITY), 0.0, x[1] * x[2])};
      });
  scf::YieldOp::create(b, guarded[0].tensor);
  sum.tensor = choice.getResult(0);
}

void Reduction::update(const Evaluator &at, const Strip &columns,
                       const KnownTiles &products) {
  Type f32 = b.getF32Type();
  auto evaluate = [&](const KnownTiles &known,
                      function_ref<Expr(Evaluator &)> element,
                      double otherwise) {
    return evaluateTile(at, {rows, columns}, known, f32, [&](Evaluator &point) {
      Expr kept = b.constant(element(point), f32);
      return op.getKeep() ? select(point[op.getKeep()], kept, otherwise) : kept;
    });
  };
  bool sums = op.getCombiner() == Combiner::Sum;
  TensorTile terms = evaluate(
      products, [&](Evaluator &point) { return point[op.getTerm()]; },
      sums ? 0 : -INFINITY);
  if (op.getCombiner() == Combiner::Max) {
    state[op.getMax()] = reduceTile(b, terms, state[op.getMax()], maximising);
    return;
  }

  TensorTile weights = sums ? terms : weighSoftmax(terms);
  state[op.getTotal()] = reduceTile(b, weights, state[op.getTotal()], adding);
  if (!op.getValue())
    return;
  // A tile that is -inf at just the columns which do not count.
  auto findKept = [&] {
    return sums
               ? evaluate(
                     products, [](Evaluator &) { return Expr(0.0); }, -INFINITY)
               : terms;
  };
  if (op.getFactor()) {
    TensorTile factors = evaluate(
        products, [&](Evaluator &point) { return point[op.getFactor()]; }, 0);
    weights = mapTiles(b, {findKept(), weights}, factors, [](ArrayRef<Expr> x) {
      return Elements{select(equal(x[0], -INFINITY), 0.0, x[1] * x[2])};
    })[0];
  }
  addProducts(weights, stageOperand(at, {columns, width}, op.getValue()),
              findKept);
}

} // namespace attn::tiling
