// A sweep becomes FlashAttention's loops: a task for each tile of rows, which
// walks the tiles of columns and carries a reduction's state.

#include "Codegen/Classify.h"
#include "Tiling/Kernels.h"
#include "Tiling/Reduction.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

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
  RowTile(Evaluator &at, const Strip &rows, int64_t tileColumns)
      : b(at.b), axes(at.axes), at(at), rows(rows), tileColumns(tileColumns),
        columns(b, axes, Role::Column), width(b, axes, Role::Width) {}

  void emit();

private:
  /// A `kernel.dot`, with the operand that all tiles of columns share.
  struct Product {
    kernel::DotOp op;
    AxisGroup depth;
    TensorTile rows = {};
  };

  void walkColumns();
  void visitColumns(const Strip &tile);
  void performEffects(const KnownTiles &known, const Strip *tile);
  SmallVector<Value> getState() const;
  void setState(ValueRange tensors);

  Emitter &b;
  const kernel::Axes &axes;
  Evaluator &at;
  const Strip &rows;
  int64_t tileColumns;
  AxisGroup columns, width;
  SmallVector<Product, 0> products;
  std::optional<Reduction> reduction;
  /// Where it is false, an element has no effect. Null if that is nowhere.
  Value predicate;
};

} // namespace

SmallVector<Value> RowTile::getState() const {
  if (!reduction)
    return {};
  return llvm::map_to_vector(reduction->state,
                             [](auto &entry) { return entry.second.tensor; });
}

void RowTile::setState(ValueRange tensors) {
  if (reduction)
    for (auto [entry, tensor] : llvm::zip_equal(reduction->state, tensors))
      entry.second.tensor = tensor;
}

/// Emits the effects on a `tile` of columns, or if that is null, the stores of
/// the reduction's results.
void RowTile::performEffects(const KnownTiles &known, const Strip *tile) {
  for (Operation &effect : axes.getBody()) {
    bool isFinal = reduction && isa<kernel::StoreOp>(effect);
    if (effect.getNumResults() > 0 || isFinal != (tile == nullptr))
      continue;
    kernel::Axes::Set varying = 0;
    for (Value operand : effect.getOperands())
      varying |= axes.of(operand);
    // A check may look at each term of a product.
    AxisGroup depth(
        b, axes, Role::Depth,
        llvm::filter_to_vector(axes.withRole(Role::Depth), [&](Value axis) {
          return varying & axes.of(axis);
        }));
    SmallVector<Strip> strips{rows, depth};
    if (tile)
      strips.push_back(*tile);
    if (width.axes.empty() || varying & axes.of(Role::Width))
      strips.push_back(width);
    forEachElement(at, strips, known, [&](Evaluator &point) {
      point.performEffects([&](Operation *op) { return op == &effect; });
    });
  }
}

void RowTile::visitColumns(const Strip &tile) {
  KnownTiles known;
  for (Product &product : products) {
    TensorTile operand =
        stageOperand(at, {tile, product.depth}, product.op.getColumn());
    known[product.op] =
        multiplyTiles(b, product.rows, operand, makeFilled(b, {rows, tile}, 0));
  }
  if (reduction)
    reduction->update(at, tile, known);
  performEffects(known, &tile);
}

void RowTile::walkColumns() {
  Value first = b.value(0), end = b.value(columns.size),
        step = b.value(tileColumns);
  auto loop =
      scf::ForOp::create(b, first, end, step, getState(),
                         [](OpBuilder &, Location, Value, ValueRange) {});
  b.setInsertionPointToStart(loop.getBody());
  setState(loop.getRegionIterArgs());
  Strip tile = Strip(columns).part(b(loop.getInductionVar()), tileColumns);

  ScalarScanner scanner(at, rows, tile);
  Value isLive =
      b.value(classify(scanner, predicate, Effort::Area).any, b.getI1Type());
  auto branch = scf::IfOp::create(b, loop.getResultTypes(), isLive,
                                  /*addThenBlock=*/true, /*addElseBlock=*/true);
  scf::YieldOp::create(b, branch.getResults());
  b.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(b, getState());
  b.setInsertionPointToStart(branch.thenBlock());
  visitColumns(tile);
  scf::YieldOp::create(b, getState());

  b.setInsertionPointAfter(loop);
  setState(loop.getResults());
}

void RowTile::emit() {
  for (kernel::DotOp dot : axes.getBody().getOps<kernel::DotOp>())
    products.push_back({dot, AxisGroup(b, axes, Role::Depth, dot.getDepth())});
  for (Product &product : products)
    product.rows = stageOperand(at, {rows, product.depth}, product.op.getRow());
  for (Operation *sum : axes.getSums()) {
    if (auto scatter = dyn_cast<kernel::ScatterAddOp>(sum)) {
      predicate = scatter.getGuard();
      continue;
    }
    auto accumulate = cast<kernel::AccumulateOp>(sum);
    predicate = accumulate.getKeep();
    reduction.emplace(b, accumulate, rows, width);
  }
  walkColumns();
  if (reduction)
    performEffects(reduction->state, nullptr);
}

void emitSweep(Emitter &b, kernel::SweepOp sweep, int64_t tileRows,
               int64_t tileColumns) {
  // With one axis of rows, a tile is a slice of each operand.
  SmallVector<Value> rowAxes = kernel::Axes(sweep).withRole(Role::Row);
  for (Value axis : ArrayRef(rowAxes).drop_back(!rowAxes.empty()))
    kernel::Axes(sweep).setRole(axis, Role::Batch);

  kernel::Axes axes(sweep);
  AxisGroup batch(b, axes, Role::Batch), rows(b, axes, Role::Row);
  SmallVector<Expr> extents = batch.extents;
  extents.push_back(ceilDiv(rows.size, tileRows));
  // Two tasks of a scatter may add to one element.
  bool inOrder = !sweep.getBody()->getOps<kernel::ScatterAddOp>().empty();
  forEachTask(b, extents, inOrder, [&](ArrayRef<Expr> indices) {
    Evaluator at(b, axes);
    for (auto [axis, index] : llvm::zip(batch.axes, indices))
      at.assume(axis, index);
    at.evaluateKnown();
    Strip tile = Strip(rows).part(indices.back() * tileRows, tileRows);
    RowTile(at, tile, tileColumns).emit();
  });
}

} // namespace attn::tiling
