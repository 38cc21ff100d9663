// Shares out among tasks a walk that sums over its rows, or scatters.
//
// Sums along the columns stay with the task that has their rows. The others
// need partial sums, whose number follows from the sizes alone: the results are
// the same at any thread count.

#include "CPU/Blocks/Kernels.h"
#include "CPU/Emit/States.h"

using namespace mlir;

namespace attn::cpu {
namespace {

/// The work is cut into *items*: one batch index, and one of the *splits* among
/// which its blocks of rows are dealt out. A task takes some items in turn.
class SummingSweep {
public:
  explicit SummingSweep(Sweep &sweep);
  void lower();

private:
  void orderBatch();
  void cutRows();
  Expr locateBatch(const Expr &number) const;
  Tile locateStates(const Expr &slot) const {
    return columnMemory.advanced(slot * columnFloats);
  }
  void runItem(Task &task, const Expr &batch, const Expr &split);
  void mergeSplits();

  Sweep &sweep;
  Emitter &b;
  const Tiles &tiles;
  SmallVector<Scatter, 0> scatters;
  /// The sizes of the batch axes that every scatter keeps apart, and of the
  /// others.
  Expr separate = 1, shared = 1;
  /// The batch axes with those first.
  SmallVector<Value> order;
  Expr splits, columnFloats = States::floatsOfColumns(sweep);
  Tile columnMemory;
};

SummingSweep::SummingSweep(Sweep &sweep)
    : sweep(sweep), b(sweep.b), tiles(sweep.tiles) {
  for (kernel::ScatterAddOp op : sweep.axes.getOps<kernel::ScatterAddOp>()) {
    // If each row adds to elements of its own, tasks never meet.
    Scatter scatter(b, sweep.axes, op, tiles);
    if (!llvm::all_of(llvm::concat<Value>(sweep.batch.axes, sweep.rows.axes),
                      [&](Value axis) { return scatter.separates(axis); }))
      scatters.push_back(scatter);
  }
  orderBatch();
  cutRows();
}

void SummingSweep::orderBatch() {
  auto isSeparate = [&](Value axis) {
    return llvm::all_of(scatters, [&](auto &x) { return x.separates(axis); });
  };
  order = llvm::filter_to_vector(sweep.batch.axes, isSeparate);
  order.append(
      llvm::filter_to_vector(sweep.batch.axes, std::not_fn(isSeparate)));
  for (auto [axis, extent] : llvm::zip(sweep.batch.axes, sweep.batch.extents)) {
    Expr &size = isSeparate(axis) ? separate : shared;
    size = size * extent;
  }
}

void SummingSweep::cutRows() {
  // Below this many panels, packing a tile costs more than balance gains.
  constexpr int64_t worthwhile = 4;
  Expr panels = b.constant(max(ceilDiv(sweep.rows.size, tiles.panel), 1), {});
  splits = min(ceilDiv(tiles.tasks, max(sweep.batch.size, 1)),
               ceilDiv(panels, worthwhile));
  splits = min(splits, tiles.affordableCopies(columnFloats * sweep.batch.size));

  Expr blocks =
      roundUp(ceilDiv(panels, max(cachedPanels(tiles, floatsPerRow(sweep)), 1)),
              splits);
  sweep.blockRows = ceilDiv(panels, blocks) * tiles.panel;
}

/// The batch position that has this number when counted in `order`.
Expr SummingSweep::locateBatch(const Expr &number) const {
  if (order == sweep.batch.axes)
    return number;
  SmallVector<Expr> indices =
      AxisGroup(b, sweep.axes, Role::Batch, order).split(number);
  Expr position = 0;
  for (auto [axis, extent] : llvm::zip(sweep.batch.axes, sweep.batch.extents))
    position =
        position * extent + indices[llvm::find(order, axis) - order.begin()];
  return position;
}

void SummingSweep::runItem(Task &task, const Expr &batch, const Expr &split) {
  sweep.batchPosition = batch;
  task.enterBatch(sweep.batch, batch);
  sweep.columnStates = locateStates(
      select(splits > 1, batch * splits + split, task.getWorker()));
  States states =
      States::ofColumns(task, sweep, sweep.columnStates, sweep.columns);
  states.clear();
  Expr step = splits * sweep.blockRows;
  b.forRange(split * sweep.blockRows, sweep.rows.size, step, [&](Expr first) {
    Expr isDone = first + step >= sweep.rows.size;
    sweep.following = {
        min(select(isDone, batch + 1, batch), sweep.batch.size - 1),
        select(isDone, 0, first + step)};
    sweep.block = Strip(sweep.rows).part(first, sweep.blockRows);
    sweep.emitBlock();
  });
  b.ifThen(equal(splits, 1), [&] { states.finish(); });
}

void SummingSweep::mergeSplits() {
  Expr tileCount = ceilDiv(sweep.columns.size, tiles.columns);
  Expr count = select(splits > 1, sweep.batch.size * tileCount, 0);
  Task::launch(b, sweep.axes, count, [&](Task &task, Expr number) {
    SmallVector<Expr> digits = delinearize(number, {0, tileCount});
    task.enterBatch(sweep.batch, digits[0]);
    Strip tile =
        Strip(sweep.columns).part(digits[1] * tiles.columns, tiles.columns);
    auto statesOf = [&](const Expr &split) {
      return States::ofColumns(task, sweep,
                               locateStates(digits[0] * splits + split), tile);
    };
    States first = statesOf(0);
    b.forRange(1, splits, 1, [&](Expr split) { first.merge(statesOf(split)); });
    first.finish();
  });
}

void SummingSweep::lower() {
  Expr items = shared * splits;
  Expr parts = min(items, ceilDiv(tiles.tasks, max(separate, 1)));
  for (const Scatter &scatter : scatters)
    parts = min(parts, scatter.affordableParts());
  for (Scatter &scatter : scatters)
    scatter.clearCopies(parts);
  bool sumsRows = sweep.program.sumsRows();
  if (sumsRows) {
    Expr slots = select(splits > 1, sweep.batch.size * splits,
                        b(kernel::WorkersOp::create(b)));
    columnMemory = Tile(b.allocate(b.getRealType(), slots * columnFloats));
  }
  Task::launch(b, sweep.axes, separate * parts, [&](Task &task, Expr number) {
    Expr step = max(parts, 1), part = number % step;
    for (Scatter &scatter : scatters)
      scatter.redirect(part);
    b.forRange(part, items, step, [&](const Expr &item) {
      runItem(task, locateBatch(number / step * shared + item / splits),
              item % splits);
    });
  });
  if (sumsRows)
    mergeSplits();
  for (const Scatter &scatter : scatters)
    scatter.sumCopies();
}

} // namespace

void shareSummingSweep(Sweep &sweep) { SummingSweep(sweep).lower(); }

} // namespace attn::cpu
