// Lowers a kernel.loop that scans. Each lane carries a scan of its own.

#include "CPU/Blocks/Kernels.h"
#include "Codegen/Scan.h"

using namespace mlir;

namespace attn::cpu {

/// For scans that lie side by side in memory.
static void scanAcrossMemory(Task &task, const Loops &loops, int64_t most,
                             Scan scan) {
  Emitter &b = task.b;
  Tile running = task.scratch(scan.getStateType(), most)
                     .along(Role::Batch, 1, loops.strips[0].begin);
  task.fill(loops, running, scan.getIdentity());
  Value axis = task.axes.withRole(Role::Column).front();
  Expr length = b(task.axes.getExtent(axis));
  b.forRange(0, length, 1, [&](const Expr &step) {
    Expr index = scan.getIndex(step, length);
    task.genericInRuns(loops, [&](Point &at) {
      at.assume(axis, index);
      at.update(running, [&](Expr state) { return scan.advance(at, state); });
      at.performEffects();
    });
  });
}

/// For scans that each lie along memory. Their terms are computed and their
/// results stored that way, a tile at a time, and are transposed in between.
static void scanAlongMemory(Task &task, const Strip &rows, int64_t most,
                            kernel::ScanOp op, const Tiles &tiles) {
  constexpr int64_t width = 128;
  Emitter &b = task.b;
  Scan scan(op);
  AxisGroup columns(b, task.axes, Role::Column);
  Loops lanes{{rows.withCount(most)}, Role::Batch, most};
  Tile running =
      task.scratch(scan.getStateType(), most).along(Role::Batch, 1, rows.begin);
  task.fill(lanes, running, scan.getIdentity());

  Expr count = ceilDiv(columns.size, width), stride = paddedStride(width);
  b.forRange(0, count, 1, [&](const Expr &number) {
    Strip tile =
        Strip(columns).part(scan.getIndex(number, count) * width, width);
    Tile byRow = task.scratch(op.getType(), stride * most)
                     .along(Role::Batch, stride, rows.begin)
                     .along(Role::Column, 1, tile.begin);
    auto forEachElement = [&](const Staged &staged,
                              function_ref<void(Point &)> body) {
      forEachRun(b, rows, [&](const Strip &run) {
        task.generic({{run, tile}, Role::Column, tiles.lanesFor(columns.size)},
                     staged, body);
      });
    };
    auto byColumn = [&](const Tile &memory) {
      return memory.along(Role::Column, most, tile.begin)
          .along(Role::Batch, 1, rows.begin);
    };
    auto gather = [&](Value value) {
      Tile memory = task.scratch(op.getType(), width * most);
      forEachElement(Staged(), [&](Point &at) { at.write(byRow, at[value]); });
      task.transpose(tiles.lanes, rows, tile, byRow, byColumn(memory));
      return memory;
    };
    Tile terms = gather(op.getTerm());
    Tile segments = op.getSegments() ? gather(op.getSegments()) : Tile();

    b.forRange(0, tile.count, 1, [&](const Expr &step) {
      auto inColumn = [&](const Tile &memory) {
        return memory.advanced(scan.getIndex(step, tile.count) * most)
            .along(Role::Batch, 1, rows.begin);
      };
      Tile own = inColumn(terms);
      Staged staged{{op.getTerm(), own}};
      if (op.getSegments())
        staged[op.getSegments()] = inColumn(segments);
      task.generic(lanes, staged, [&](Point &at) {
        at.update(running, [&](Expr state) { return scan.advance(at, state); });
        at.write(own, at[op]);
      });
    });
    task.transpose(tiles.lanes, tile, rows, byColumn(terms), byRow);
    forEachElement({{op, byRow}}, [&](Point &at) { at.performEffects(); });
  });
}

void lowerScan(Emitter &b, const kernel::AxisInfo &axes, kernel::ScanOp op,
               const Tiles &tiles) {
  // Few enough running values to stay in the first-level cache.
  constexpr int64_t mostAcross = 1024;
  Value column = axes.withRole(Role::Column).front();
  bool liesAlong =
      llvm::all_of(axes.getOps<kernel::StoreOp>(), [&](kernel::StoreOp store) {
        return !store.getIndices().empty() &&
               axes.stepAlong(store.getIndices().back(), column) == 1;
      });
  int64_t most = liesAlong ? 2 * tiles.lanes : mostAcross;
  AxisGroup points(b, axes, Role::Batch), none(b, axes, Role::Row);
  Expr share = roundUp(
      ceilDiv(Tiles::pointsPerTask, max(b(axes.getExtent(column)), 16)), most);
  Task::launch(
      b, axes, ceilDiv(points.size, share), [&](Task &task, Expr number) {
        task.enterBatch(none, 0);
        Strip own = Strip(points).part(number * share, share);
        forEachPart(b, own, most, [&](const Strip &rows) {
          if (liesAlong)
            scanAlongMemory(task, rows, most, op, tiles);
          else
            scanAcrossMemory(task,
                             {{rows}, Role::Batch, tiles.lanesAlong(points)},
                             most, Scan(op));
        });
      });
}

} // namespace attn::cpu
