#include "GPU/Sweep/TileList.h"

using namespace mlir;

namespace attn::gpu {

static AxisList getTestedBatchAxes(const Form &form) {
  const Body &body = form.body;
  Body::Set tested = form.getTestedAxes();
  return llvm::filter_to_vector<4>(body.withRole(Role::Batch), [&](Value axis) {
    return (tested & body.of(axis)) != 0;
  });
}

TileList::TileList(const GridSweep &sweep)
    : sweep(sweep), b(sweep.b),
      batch(sweep.makeGroup(Role::Batch, getTestedBatchAxes(sweep.form))),
      recordSize(b.toIndex(min(sweep.tileCount, longestList) + List)) {
  for (simt::TileListOp op : sweep.body.getOps<simt::TileListOp>())
    memory = op.getRecords();
}

Expr TileList::read(const Expr &place) const {
  return b(memref::LoadOp::create(b, memory, place.getValue()));
}

TileList::Walk TileList::open(const BlockTask &task) const {
  Walk walk;
  walk.live = sweep.tileCount;
  if (memory) {
    Expr position = 0;
    for (auto [axis, extent] : llvm::zip(batch.axes, batch.extents))
      position =
          position * extent + b.indexCast(task.at.find(axis), extent.getType());
    walk.record =
        b.toIndex(position * sweep.rowBlocks + task.rowBlock) * recordSize +
        firstRecord;
    walk.listed = read(walk.record + Listed);
    walk.rest = read(walk.record + Rest);
    walk.live = read(walk.record + Live);
  }
  Expr share = ceilDiv(walk.live, sweep.partCount);
  walk.first = min(task.part * share, walk.live);
  walk.count = min(share, walk.live - walk.first);
  return walk;
}

Expr TileList::getEntry(const Walk &walk, const Expr &step) const {
  Expr place = walk.first + step;
  if (!memory) {
    Expr isMixed = sweep.isRagged(sweep.decode(place * 2)) |
                   !sweep.form.program.predicates.getAll().empty();
    return place * 2 + select(isMixed, b.constant(1, place.getType()), 0);
  }
  Variable entry(b, (walk.rest + place - walk.listed) * 2 + 1);
  b.ifThen(place < walk.listed,
           [&] { entry.set(read(walk.record + List + b.toIndex(place))); });
  return entry.get();
}

Expr TileList::takeNumber() const {
  Value one = b.value(1, b.getI32Type());
  return b(memref::AtomicRMWOp::create(b, arith::AtomicRMWKind::addi, one,
                                       memory, b.value(0)));
}

} // namespace attn::gpu
