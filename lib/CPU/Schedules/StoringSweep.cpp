// Lowers a sweep that stores its matrix, such as a projection. Fusion gives the
// rows the result's innermost axis, so lanes follow the result's memory.

#include "CPU/Prefetch/PrefetchStack.h"
#include "CPU/Products/Producer.h"
#include "CPU/Products/StreamedProducts.h"
#include "CPU/Schedules/Kernels.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

#include <deque>

using namespace mlir;

namespace attn::cpu {

void lowerStoringSweep(Sweep &sweep) {
  Emitter &b = sweep.b;
  const Tiles &tiles = sweep.tiles;
  tile::Predicates needed;
  if (Value where = sweep.program.needsProducts)
    needed.live = {where};
  // Each task packs operands again, so even work is cut as little as it can be.
  Expr isDeep = false;
  for (const Sweep::Dot &dot : sweep.dots)
    isDeep = isDeep | (dot.depth.size > tiles.wholeDepth);
  Expr wanted = !needed.live.empty() ? sweep.wantedTasks()
                                     : select(isDeep, sweep.wantedTasks(1),
                                              sweep.wantedTasks(2));
  // Columns are independent, so they are cut before the rows are.
  Expr tileCount = max(ceilDiv(sweep.columns.size, tiles.columns), 1);
  Expr blockRows = sweep.blockRows(max(sweep.packedDepth(), tiles.columns),
                                   ceilDiv(wanted, tileCount));
  blockRows = select(shouldStream(sweep), streamedBlockRows(sweep), blockRows);
  Expr blocks = sweep.blockCount(blockRows);
  Expr cuts = ceilDiv(wanted, max(blocks, 1));
  Expr stretch = max(roundUp(ceilDiv(sweep.columns.size, cuts), tiles.group),
                     tiles.columns);
  Expr stretches = ceilDiv(sweep.columns.size, stretch);

  Task task(b, sweep.axes, blocks * stretches);
  stretches = max(stretches, 1);
  Strip block = sweep.enterBlock(task, task.getNumber() / stretches, blockRows);
  Strip range = Strip(sweep.columns)
                    .part(task.getNumber() % stretches * stretch, stretch);
  Streams operands = Streams::ofColumns(sweep);
  PrefetchStack prefetches(task, sweep, operands,
                           Streams::ofStores(sweep, block));
  std::deque<Producer> producers;
  for (const Sweep::Dot &dot : sweep.dots)
    producers.emplace_back(task, sweep, dot, block, blockRows,
                           /*wholeBlock=*/true, prefetches);

  forEachPart(b, range, tiles.columns, [&](const Strip &tile, const Expr &) {
    Liveness live = sweep.classify(task, needed, block, tile, Effort::Area);
    b.ifThen(live.any, [&] {
      sweep.survey(true, block, tile, live.all);
      prefetches.setLower(operands.after(tile, /*isLast=*/false));
      prefetches.setUpper({sweep.getBatchPosition(), tile});
      for (Producer &producer : producers)
        producer.prepare(tile, [&](const Strip &panel) {
          Variable any(b, true, b.getI1Type());
          b.ifThen(!live.all, [&] {
            any.set(
                sweep.classify(task, needed, panel, tile, Effort::Area).any);
          });
          return any.get();
        });
    });
    Staged products;
    for (auto [dot, producer] : llvm::zip(sweep.dots, producers))
      products[dot.product] = producer.getProducts(block, tile);
    forEachRun(b, tile, [&](const Strip &run) {
      task.genericInRuns(
          {{run, block}, Role::Row, tiles.lanesAlong(sweep.rows)}, products,
          [&](Point &at) { at.performEffects(); });
    });
  });
}

} // namespace attn::cpu
