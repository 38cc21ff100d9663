// Lowers kernel.loop.

#include "Codegen/Scan.h"
#include "GPU/Schedules/Kernels.h"

using namespace mlir;

namespace attn::gpu {

static void lowerPointwise(Emitter &b, const Body &body,
                           const GPUTiles &tiles) {
  // Enough loads in flight to keep memory busy.
  constexpr int64_t leastPerThread = 4;
  int64_t threads = tiles.warps * warpSize;
  int64_t share = threads * std::max(tiles.run, leastPerThread);
  AxisGroup points(b, body, Role::Batch);
  points.size = b.constant(points.size, b.getIndexType());
  Launch launch(b, ceilDiv(points.size, share), threads);
  Thread at(b, body);
  at.evaluateKnown();
  TileElement::forEach(
      at,
      {RegistersAttr::getRuns(b.getContext(), {1, share}, threads, tiles.run,
                              threads),
       {TileAxis(),
        TileAxis::numbered(points, b.toIndex(launch.block), share)}},
      [](TileElement &element) { element.performEffects(); });
}

/// Points that differ in an index of each store cannot collide. A thread walks
/// the other axes in order.
static void lowerOrdered(Emitter &b, const Body &body, const GPUTiles &tiles) {
  AxisList apart, inOrder;
  for (Value axis : body.withRole(Role::Batch))
    (llvm::all_of(body.getBody().getOps<kernel::StoreOp>(),
                  [&](kernel::StoreOp store) {
                    return llvm::is_contained(store.getIndices(), axis);
                  })
         ? apart
         : inOrder)
        .push_back(axis);
  AxisGroup points(b, body, Role::Batch, apart),
      steps(b, body, Role::Batch, inOrder);
  int64_t threads = tiles.warps * warpSize;
  Launch launch(b, ceilDiv(points.size, threads), threads);
  Thread own(b, body);
  own.bindClamped(points, launch.getGlobalThread());
  b.forRange(0, steps.size, 1, [&](const Expr &step) {
    Thread at(&own);
    at.bind(steps, step);
    at.performEffects();
  });
}

/// A team takes as many columns at a time as it has lanes.
static void lowerScan(Emitter &b, const Body &body, kernel::ScanOp op,
                      const GPUTiles &tiles) {
  Scan scan(op);
  AxisGroup points(b, body, Role::Batch), columns(b, body, Role::Column);
  int64_t team = tiles.team, threads = tiles.warps * warpSize;
  Launch launch(b, ceilDiv(points.size * team, threads), threads);
  Expr lane = launch.thread % team;
  Thread own(b, body);
  own.bindClamped(points, launch.getGlobalThread() / team);
  auto fromLane = [&](const Expr &value, const Expr &source) {
    return team == 1 ? value : shuffleFrom(value, source);
  };
  auto enter = [&](Thread &at, const Expr &step) {
    Expr clamped = max(min(step, columns.size - 1), 0);
    at.bind(columns, scan.getIndex(clamped, columns.size));
  };

  Variable running(b, scan.getIdentity(), scan.getStateType());
  b.forRange(0, columns.size, team, [&](const Expr &base) {
    Expr step = base + b.toIndex(lane);
    Thread at(&own), earlier(&own);
    enter(at, step);
    enter(earlier, step - 1);
    at.actOnlyIf(step < columns.size);
    Expr value = scan.getTerm(at);
    Value segments = op.getSegments();
    Expr restarts =
        segments ? (op.getReverse() ? earlier : at)[segments] : false;

    Expr isCut = restarts;
    for (int64_t distance = 1; distance < team; distance *= 2) {
      Expr reaches = (lane >= distance) & !isCut;
      value =
          select(reaches, scan.combine(fromLane(value, lane - distance), value),
                 value);
      if (segments)
        isCut = isCut | (reaches & fromLane(isCut, lane - distance));
    }
    Expr carried = running.get();
    Expr result = select(isCut, value, scan.combine(carried, value));
    running.set(fromLane(result, team - 1));
    if (op.getExclusive())
      result = select(restarts, scan.getIdentity(),
                      select(lane > 0, fromLane(result, lane - 1), carried));
    scan.setResult(at, result);
    at.performEffects();
  });
}

void lowerLoop(Emitter &b, kernel::LoopOp loop, const GPUTiles &tiles) {
  Body body(loop);
  auto scans = loop.getBody()->getOps<kernel::ScanOp>();
  if (!scans.empty())
    lowerScan(b, body, *scans.begin(), tiles);
  else if (loop.getOrdered())
    lowerOrdered(b, body, tiles);
  else
    lowerPointwise(b, body, tiles);
}

} // namespace attn::gpu
