// Shares out among tasks a walk that sums over its rows, or scatters.
//
// Sums along the columns stay with the task that has their rows. The others
// need partial sums, whose number follows from the sizes alone: the results are
// the same at any thread count.

#include "CPU/Prepare.h"
#include "CPU/Schedules/BlockWalker.h"
#include "CPU/Schedules/Kernels.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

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
  States locateStates(Task &task, const Expr &slot,
                      const Strip &columns) const {
    return States::ofColumns(
        task, sweep, columnMemory.advanced(slot * columnFloats), columns);
  }
  void runItem(Task &task, const Expr &batch, const Expr &split,
               const Expr &part);
  void mergeSplits();

  Sweep &sweep;
  Emitter &b;
  const Tiles &tiles;
  SmallVector<Scatter, 0> scatters;
  /// The sizes of the batch axes that every scatter keeps apart, and of the
  /// others.
  Expr separate = 1, shared = 1;
  Expr splits, blockRows, columnFloats = States::floatsOfColumns(sweep);
  Tile columnMemory;
};

SummingSweep::SummingSweep(Sweep &sweep)
    : sweep(sweep), b(sweep.b), tiles(sweep.tiles) {
  for (kernel::ScatterAddOp op : sweep.axes.getOps<kernel::ScatterAddOp>())
    scatters.emplace_back(b, sweep.axes, op, tiles);
  orderBatch();
  cutRows();
}

void SummingSweep::orderBatch() {
  auto isSeparate = [&](Value axis) {
    return llvm::all_of(scatters, [&](auto &x) { return x.separates(axis); });
  };
  SmallVector<Value> order =
      llvm::filter_to_vector(sweep.batch.axes, isSeparate);
  order.append(
      llvm::filter_to_vector(sweep.batch.axes, std::not_fn(isSeparate)));
  sweep.batch = AxisGroup(b, sweep.axes, Role::Batch, order);
  for (auto [axis, extent] : llvm::zip(order, sweep.batch.extents)) {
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

  Expr floatsPerRow = sweep.packedDepth() + sweep.totalWidth();
  Expr blocks = roundUp(
      ceilDiv(panels, max(sweep.cachedPanels(floatsPerRow), 1)), splits);
  blockRows = ceilDiv(panels, blocks) * tiles.panel;
}

void SummingSweep::runItem(Task &task, const Expr &batch, const Expr &split,
                           const Expr &part) {
  sweep.enterBatch(task, batch);
  States states = locateStates(
      task, select(splits > 1, batch * splits + split, task.getWorker()),
      sweep.columns);
  states.clear();
  b.forRange(split * blockRows, sweep.rows.size, splits * blockRows,
             [&](const Expr &first) {
               Expr next = first + splits * blockRows;
               Expr isDone = next >= sweep.rows.size;
               sweep.following = {
                   min(select(isDone, batch + 1, batch), sweep.batch.size - 1),
                   select(isDone, 0, next)};
               walkBlock(task, sweep, Strip(sweep.rows).part(first, blockRows),
                         blockRows, sweep.columns, {&states, scatters, part});
             });
  b.ifThen(equal(splits, 1), [&] { states.finish(); });
}

void SummingSweep::mergeSplits() {
  Expr stretches = ceilDiv(sweep.columns.size, tiles.columns);
  Task task(b, sweep.axes, select(splits > 1, sweep.batch.size * stretches, 0));
  stretches = max(stretches, 1);
  Expr batch = task.getNumber() / stretches;
  sweep.enterBatch(task, batch);
  Strip columns =
      Strip(sweep.columns)
          .part(task.getNumber() % stretches * tiles.columns, tiles.columns);
  States first = locateStates(task, batch * splits, columns);
  b.forRange(1, splits, 1, [&](const Expr &split) {
    first.merge(locateStates(task, batch * splits + split, columns));
  });
  first.finish();
}

void SummingSweep::lower() {
  Expr items = shared * splits;
  Expr parts = min(items, ceilDiv(tiles.tasks, max(separate, 1)));
  for (const Scatter &scatter : scatters)
    parts = min(parts, scatter.affordableParts());
  for (Scatter &scatter : scatters)
    scatter.clearCopies(parts);
  bool sumsRows = llvm::any_of(sweep.program.reductions,
                               std::mem_fn(&tile::Reduction::isTransposed));
  if (sumsRows) {
    Expr slots = select(splits > 1, sweep.batch.size * splits,
                        b(kernel::WorkersOp::create(b)));
    columnMemory = Tile(memref::AllocOp::create(
        b, MemRefType::get(ShapedType::kDynamic, b.getF32Type()),
        b.value(slots * columnFloats)));
  }
  {
    Task task(b, sweep.axes, separate * parts);
    Expr step = max(parts, 1), part = task.getNumber() % step;
    b.forRange(part, items, step, [&](const Expr &item) {
      runItem(task, task.getNumber() / step * shared + item / splits,
              item % splits, part);
    });
  }
  if (sumsRows)
    mergeSplits();
  for (const Scatter &scatter : scatters)
    scatter.sumCopies();
}

} // namespace

void lowerSummingSweep(Sweep &sweep) {
  prepareBody(sweep);
  SummingSweep(sweep).lower();
}

} // namespace attn::cpu
