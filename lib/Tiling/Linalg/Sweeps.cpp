// The plainest schedule of a tile program: a task for each tile of rows, and
// one linalg op for each op on tiles.

#include "Codegen/Classify.h"
#include "Tiling/Linalg/Kernels.h"
#include "Tiling/Linalg/TensorTile.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <deque>

using namespace mlir;

namespace attn::tiling {
namespace {

/// Finds the bounds of loaded values one element at a time.
class ScalarScanner : public Scanner {
public:
  using Scanner::Scanner;

  void includePoint(const Bounds &bounds, Read read) override {
    include(bounds, {}, read);
  }
  void includeTile(const Bounds &bounds, Value value, Read read) override {
    SmallVector<Strip> strips;
    for (const Strip &strip : {rows, columns})
      if (uniforms.axes.varies(value, strip.getRole()))
        strips.push_back(strip);
    include(bounds, strips, read);
  }

private:
  void include(const Bounds &bounds, ArrayRef<Strip> strips, Read read) {
    forEachElement(uniforms, strips, {},
                   [&](Evaluator &at) { bounds.include(read(at)); });
  }
};

/// One task of a sweep.
class RowTile {
public:
  RowTile(Evaluator &at, const tile::TileProgram &program, const Strip &rows)
      : b(at.b), at(at), program(program), rows(rows),
        columns(b, at.axes, Role::Column) {}

  void emit(int64_t tileColumns);

private:
  void walkColumns(int64_t tileColumns);
  void visitColumns(const Strip &tile);
  void reduceRows(const tile::Step &step, const Strip &tile, KnownTiles &known);
  void addProducts(const tile::Reduction &sum, const Strip &tile,
                   const KnownTiles &known);

  Emitter &b;
  Evaluator &at;
  const tile::TileProgram &program;
  const Strip &rows;
  AxisGroup columns;
  std::deque<AxisGroup> features;
  /// The row operand of each product.
  SmallVector<TensorTile, 2> rowOperands;
  /// By the walk's results.
  KnownTiles states;
};

} // namespace

/// One op updates all of a step's states, since it needs the old and the new.
void RowTile::reduceRows(const tile::Step &step, const Strip &tile,
                         KnownTiles &known) {
  SmallVector<const tile::Reduction *> sums;
  SmallVector<TensorTile, 4> inputs, outputs;
  SmallVector<Value> factors;
  for (const tile::Reduction *sum : step.reductions) {
    if (sum->values)
      continue;
    sums.push_back(sum);
    inputs.push_back(reduceTile(
        b, evaluateTile(at, {rows, tile}, known, sum->term),
        makeFilled(b, rows, sum->result.getType(), sum->identity), sum->kind));
    outputs.push_back(states[sum->result]);
    if (sum->rescale)
      factors.push_back(sum->rescale);
  }
  if (sums.empty())
    return;
  for (Value factor : factors)
    inputs.push_back(evaluateTile(at, rows, known, factor));
  for (Value value : step.rowValues)
    outputs.push_back(makeEmpty(b, rows, value.getType()));

  auto updated = mapTiles(b, inputs, outputs, [&](ArrayRef<Expr> elements) {
    Evaluator row(b, at.axes, &at);
    for (auto [factor, element] :
         llvm::zip(factors, elements.drop_front(sums.size())))
      row.assume(factor, element);
    SmallVector<Expr, 3> results;
    for (auto [sum, term, before] :
         llvm::zip(sums, elements, elements.drop_front(inputs.size())))
      results.push_back(row.advance(*sum, before, term));
    for (Value value : step.rowValues)
      results.push_back(row[value]);
    return results;
  });
  for (auto [sum, state] : llvm::zip(sums, updated))
    states[sum->result] = state;
  for (auto [value, its] :
       llvm::zip(step.rowValues, llvm::drop_begin(updated, sums.size())))
    known[value] = its;
}

void RowTile::addProducts(const tile::Reduction &sum, const Strip &tile,
                          const KnownTiles &known) {
  TensorTile &state = states[sum.result];
  if (sum.rescale)
    state = mapTiles(
        b, evaluateTile(at, rows, known, sum.rescale), state,
        [](ArrayRef<Expr> x) { return SmallVector<Expr, 3>{x[0] * x[1]}; })[0];
  TensorTile weights = known.lookup(sum.term);
  TensorTile values = stageOperand(at, {tile, state.strips[1]}, sum.values);
  if (!sum.where) {
    state = multiplyTiles(b, weights, values, state);
    return;
  }

  // A weight of zero hides a value only if that is finite.
  TensorTile all = reduceTile(
      b, values, makeFilled(b, {}, getElementTypeOrSelf(values.tensor), 0),
      arith::AtomicRMWKind::addf);
  Expr total = b.make<tensor::ExtractOp>(all.tensor, ValueRange());
  auto multiply = [&] {
    return b(multiplyTiles(b, weights, values, state).tensor);
  };
  auto multiplyKept = [&] {
    TensorTile counts = evaluateTile(at, {rows, tile}, known, sum.where);
    return b(mapTiles(b, {counts, weights, values}, state,
                      [](ArrayRef<Expr> x) {
                        return SmallVector<Expr, 3>{
                            x[3] + select(x[0], x[1] * x[2], 0.0)};
                      })[0]
                 .tensor);
  };
  state.tensor =
      b.choose(b.make<math::IsFiniteOp>(total), multiply, multiplyKept)
          .getValue();
}

void RowTile::visitColumns(const Strip &tile) {
  KnownTiles known;
  for (auto [op, left] : llvm::zip(program.products, rowOperands)) {
    tile::ContractOp product = op;
    TensorTile right =
        stageOperand(at, {tile, left.strips[1]}, product.getRhs());
    known[product] = multiplyTiles(
        b, left, right, makeFilled(b, {rows, tile}, product.getType(), 0));
  }
  for (const tile::Step &step : program.steps) {
    for (Value stage : step.stages) {
      TensorTile elements = evaluateTile(at, {rows, tile}, known, stage);
      known[stage] = elements;
    }
    reduceRows(step, tile, known);
    for (const tile::Reduction *sum : step.reductions)
      if (sum->values)
        addProducts(*sum, tile, known);
  }
  if (!program.effects.empty())
    forEachElement(at, {rows, tile}, known, [&](Evaluator &point) {
      point.performEffects(program.effects);
    });
}

void RowTile::walkColumns(int64_t tileColumns) {
  auto carried =
      llvm::map_to_vector(states, [](auto &its) { return &its.second.tensor; });
  auto current = llvm::make_pointee_range(carried);
  b.forRange(0, columns.size, tileColumns, carried, [&](const Expr &first) {
    Strip tile = Strip(columns).part(first, tileColumns);
    // There is no second walk, so this one takes the filled tiles too.
    ScalarScanner scanner(at, rows, tile);
    Expr isLive =
        classify(scanner, {program.predicates.live, {}}, Effort::Area).any;
    auto before = llvm::to_vector(current);
    auto branch = b.emit<scf::IfOp>(
        isLive,
        [&](OpBuilder &, Location) {
          visitColumns(tile);
          scf::YieldOp::create(b, llvm::to_vector(current));
        },
        [&](OpBuilder &, Location) { scf::YieldOp::create(b, before); });
    llvm::copy(branch.getResults(), current.begin());
  });
}

void RowTile::emit(int64_t tileColumns) {
  for (tile::ContractOp product : program.products) {
    AxisGroup &depth =
        features.emplace_back(b, at.axes, Role::Depth, product.getDepth());
    rowOperands.push_back(stageOperand(at, {rows, depth}, product.getLhs()));
  }
  for (const tile::Reduction &sum : program.reductions) {
    SmallVector<Strip, 2> strips{rows};
    if (sum.isWide())
      strips.emplace_back(
          features.emplace_back(b, at.axes, Role::Width, sum.width));
    states[sum.result] =
        makeFilled(b, strips, sum.result.getType(), sum.identity);
  }
  walkColumns(tileColumns);
  for (const tile::Output &output : program.outputs) {
    SmallVector<Strip, 2> strips{rows};
    if (output.wide)
      strips = states[output.wide->result].strips;
    forEachElement(at, strips, states, [&](Evaluator &point) {
      point.performEffects(output.ofWhole);
    });
  }
}

void emitSweep(Emitter &b, kernel::SweepOp sweep, int64_t tileRows,
               int64_t tileColumns) {
  // With one axis of rows, a tile is a slice of each operand.
  SmallVector<Value> rowAxes = kernel::AxisInfo(sweep).withRole(Role::Row);
  for (Value axis : ArrayRef(rowAxes).drop_back(!rowAxes.empty()))
    kernel::AxisInfo(sweep).setRole(axis, Role::Batch);

  tile::TileProgram program(sweep);
  const kernel::AxisInfo &axes = program.axes;
  AxisGroup batch(b, axes, Role::Batch), rows(b, axes, Role::Row);
  SmallVector<Expr> extents = batch.extents;
  extents.push_back(ceilDiv(rows.size, tileRows));
  // Two tasks of a scatter may add to one element.
  bool inOrder = !axes.getOps<kernel::ScatterAddOp>().empty();
  forEachTask(b, extents, inOrder, [&](ArrayRef<Expr> indices) {
    Evaluator at(b, axes);
    for (auto [axis, index] : llvm::zip(batch.axes, indices))
      at.assume(axis, index);
    at.evaluateKnown();
    Strip tile = Strip(rows).part(indices.back() * tileRows, tileRows);
    RowTile(at, program, tile).emit(tileColumns);
  });
}

} // namespace attn::tiling
