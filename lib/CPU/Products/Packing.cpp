#include "CPU/Products/Packing.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace attn::cpu {

void evaluateInto(Task &task, const Sweep &sweep, Value value,
                  const Strip &outer, const Strip &inner, const Tile &tile) {
  // Only features are sure to come in whole runs.
  int64_t lanes = sweep.tiles.lanesAlong(
      *inner.group, inner.getRole() > Role::Column ? 4 : 2);
  forEachRun(task.b, outer, [&](const Strip &run) {
    task.genericInRuns({.strips = {run, inner},
                        .vector = inner.getRole(),
                        .lanes = lanes,
                        .isIdempotent = true},
                       [&](Point &at) {
                         Expr element = at[value];
                         if (Type type = tile.getElementType(); type.isBF16())
                           element =
                               task.b.make<arith::TruncFOp>(type, element);
                         at.write(tile, element);
                       });
  });
}

void transpose(Task &task, const Sweep &sweep, const Strip &first,
               const Strip &second, const Tile &from, const Tile &to) {
  task.transpose(sweep.tiles.lanes, first, second, from, to);
}

void forEachSlice(Emitter &b, const Strip &strip, const Expr &capacity,
                  function_ref<void(const Strip &, const Expr &)> body) {
  constexpr int64_t size = 64;
  std::optional<int64_t> count = strip.count.getConstant();
  if (count > 2 * size && *count % size == 0)
    forEachPart(b, strip, size, [&](const Strip &slice) { body(slice, size); });
  else
    body(strip, capacity);
}

void packPanel(Task &task, const Sweep &sweep, Value value, const Strip &panel,
               const Strip &other, const Expr &capacity, const Tile &into) {
  if (sweep.liesAlong(value, sweep.rows, *other.group)) {
    evaluateInto(task, sweep, value, other, panel, into);
    return;
  }
  forEachSlice(
      task.b, other, capacity, [&](const Strip &slice, const Expr &room) {
        Expr stride = paddedStride(room);
        Tile byRow =
            task.scratch(task.b.getRealType(), stride * sweep.tiles.panel)
                .along(Role::Row, stride, panel.begin)
                .along(other.getRole(), 1, slice.begin);
        evaluateInto(task, sweep, value, panel, slice, byRow);
        transpose(task, sweep, panel, slice, byRow, into);
      });
}

Expr joinBF16(const Expr &low, const Expr &high, bool rounds) {
  Emitter &b = *low.getEmitter();
  Type i32 = b.getI32Type();
  auto bitsOf = [&](const Expr &x) {
    return b.make<arith::BitcastOp>(i32, x) + (rounds ? 0x8000 : 0);
  };
  Expr bits = b.make<arith::ShRUIOp>(bitsOf(low), b.value(16, i32));
  bits = bits | (bitsOf(high) & -0x10000);
  return b.make<arith::BitcastOp>(b.getF32Type(), bits);
}

Strip pairUp(Task &task, const Tile &tile, const Strip &k, const Expr &origin,
             const Strip &lanes) {
  Emitter &b = task.b;
  Role role = k.getRole();
  auto loopsOver = [&](const Strip &strip) {
    return Loops{
        {strip, lanes}, lanes.getRole(), lanes.count.getConstant().value_or(1)};
  };
  b.ifThen(equal(k.count % 2, 1),
           [&] { task.fill(loopsOver(Strip(*k.group, k.end(), 1)), tile, 0); });
  Strip pairs(*k.group, (k.begin - origin) / 2, ceilDiv(k.count, 2));
  Tile even = tile.every(role, origin, 2),
       odd = tile.every(role, origin + 1, 2),
       both = tile.every(role, origin, 1);
  task.generic(loopsOver(pairs), [&](Point &at) {
    Expr low = at.read(even), high = at.read(odd);
    at.write(both, joinBF16(low, high, /*rounds=*/true));
  });
  return {*k.group, origin + pairs.begin, pairs.count};
}

PackedColumns::PackedColumns(Task &task, const Sweep &sweep, Value value,
                             const AxisGroup &other, const Expr &capacity,
                             bool isPaired)
    : task(task), sweep(sweep), value(value),
      alongColumns(!isPaired && sweep.liesAlong(value, sweep.columns, other)) {
  // A last group that is not full reads past the end of either dimension.
  Expr columns = sweep.tiles.columns;
  stride = paddedStride(alongColumns ? columns : capacity / (isPaired ? 2 : 1));
  if (!alongColumns && (other.size <= capacity).is(true))
    source = InPlace::find(task, sweep, value, other);
  // A constant stride saves the micro-kernel a register for each column.
  if (source)
    stride = other.size;
  Expr lines = (alongColumns ? capacity : columns) + sweep.tiles.widestGroup();
  Emitter &b = task.b;
  if (!isPaired) {
    memory = task.scratch(b.getRealType(), stride * lines);
    return;
  }
  Value bytes = task.scratch(b.getI8Type(), stride * lines * 4).getBuffer();
  auto viewAs = [&](Type type, const Expr &count) {
    return Tile(
        memref::ViewOp::create(b, MemRefType::get(ShapedType::kDynamic, type),
                               bytes, b.value(0), b.value(count)));
  };
  memory = viewAs(b.getF32Type(), stride * lines);
  halves = viewAs(b.getBF16Type(), stride * lines * 2);
}

Expr PackedColumns::isInPlace(const Strip &tile) const {
  if (!source)
    return false;
  // A last group that is not full must not leave the tensor.
  const Tiles &tiles = sweep.tiles;
  int64_t alignment =
      sweep.program.predicates.getAll().empty() ? 0 : tiles.trim;
  auto reachOf = [&](int64_t group) {
    return alignment % group == 0 ? roundUp(tile.count, group)
                                  : tile.count + group;
  };
  Expr hasTail =
      (sweep.rows.size + (tiles.panel - 1)) % tiles.panel < tiles.tail;
  Expr reach =
      select(hasTail, reachOf(tiles.widestGroup()), reachOf(tiles.group));
  return equal(source->stride, stride) &
         (tile.begin + reach <= sweep.columns.size);
}

Tile PackedColumns::get(const Strip &tile, const Strip &other) const {
  if (!source)
    return getPacked(tile, other);
  return Tile::choose(
      task.b, isInPlace(tile),
      source->start.along(Role::Column, stride).along(other.getRole(), 1),
      getPacked(tile, other));
}

Tile PackedColumns::getPacked(const Strip &tile, const Strip &other) const {
  return memory.along(Role::Column, alongColumns ? 1 : stride, tile.begin)
      .along(other.getRole(), alongColumns ? stride : 1, other.begin);
}

void PackedColumns::pack(const Strip &tile, const Strip &other) const {
  Tile into = halves.getBuffer()
                  ? halves.along(Role::Column, stride * 2, tile.begin)
                        .along(other.getRole(), 1, other.begin)
                  : getPacked(tile, other);
  task.b.ifThen(!isInPlace(tile), [&] {
    evaluateInto(task, sweep, value, alongColumns ? other : tile,
                 alongColumns ? tile : other, into);
  });
}

} // namespace attn::cpu
