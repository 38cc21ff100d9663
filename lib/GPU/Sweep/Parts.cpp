#include "GPU/Sweep/Parts.h"

#include "GPU/Sweep/RowSums.h"

using namespace mlir;

namespace attn::gpu {

Expr countParts(const Sweep &sweep, const Expr &blocks) {
  Emitter &b = sweep.b;
  const Tiles &tiles = sweep.tiles;
  Type index = b.getIndexType();
  Expr most =
      b.indexCast(sweep.repeats.size * sweep.columns.size, index) / tiles.part;
  if ((most <= 1).is(true))
    return b.constant(1, index);
  Expr room = b(kernel::WorkersOp::create(b)) * (tiles.residents * tiles.waves);
  return max(min(room / max(b.indexCast(blocks, index), 1), most), 1);
}

SmallVector<Output> Parts::group(ArrayRef<Operation *> stores) const {
  const auto &consumers = sweep.form.consumers;
  SmallVector<Output> outputs;
  for (Operation *store : stores) {
    std::optional<size_t> wide;
    for (Value operand : store->getOperands())
      sweep.body.walkBack(operand, [&](Value part) {
        for (auto [number, consumer] : llvm::enumerate(consumers))
          if (part == consumer.op.getWeighted() ||
              llvm::is_contained(consumer.values.features, part))
            wide = number;
        return !part.getDefiningOp<kernel::AccumulateOp>();
      });
    Output *output = llvm::find_if(
        outputs, [&](const Output &its) { return its.consumer == wide; });
    if (output == outputs.end())
      output = &outputs.emplace_back(Output{wide, {}});
    output->stores.push_back(store);
  }
  return outputs;
}

Parts::Parts(const Sweep &sweep, const Expr &wanted)
    : sweep(sweep), count(sweep.b.indexCast(wanted, sweep.positionType)) {
  Body &body = sweep.body;
  SmallVector<Operation *> stores;
  llvm::append_range(stores, body.getBody().getOps<kernel::StoreOp>());
  whole = group(stores);
  if (count.is(1))
    return;

  Emitter &b = sweep.b;
  auto inside = Emitter::atBlockEnd(b.getLoc(), &body.getBody());
  axis =
      body.add(Role::Batch, b.value(select(wanted > 1, wanted, 0)), b.getLoc());
  stores.clear();
  auto keep = [&](Value sum, ArrayRef<Value> width) -> Value {
    auto axes = llvm::to_vector(llvm::concat<const Value>(
        ArrayRef(axis), sweep.batch.axes, sweep.rows.axes, width));
    auto extents = llvm::map_to_vector(axes, [&](Value its) {
      return getAsOpFoldResult(body.getExtent(its));
    });
    Value memory = memref::AllocOp::create(b, extents, sum.getType());
    stores.push_back(
        kernel::StoreOp::create(inside, sum, memory, axes, Value()));
    return kernel::LoadOp::create(inside, sum.getType(), memory, axes, Value());
  };
  for (const Form::Consumer &consumer : sweep.form.consumers) {
    kernel::AccumulateOp op = consumer.op;
    loads.push_back({keep(op.getMax(), {}), keep(op.getTotal(), {}),
                     op.getValue()
                         ? keep(op.getWeighted(), consumer.values.features)
                         : Value()});
  }
  partial = group(stores);
}

void Parts::enter(Point &at, const Expr &part) const {
  if (axis)
    at.assume(axis, sweep.b.indexCast(part, axis.getType()));
}

void Parts::forEachOutput(function_ref<void(const Output &)> write) const {
  sweep.b.ifThen(
      equal(count, 1), [&] { llvm::for_each(whole, write); },
      [&] { llvm::for_each(partial, write); });
}

void Parts::emitMerge() const {
  if (count.is(1))
    return;
  constexpr int64_t threads = 256;
  Emitter &b = sweep.b;
  auto wide = [&](const Expr &x) { return b.indexCast(x, b.getIndexType()); };
  int64_t team = sweep.tiles.merge;
  Expr width = 1;
  for (const AxisGroup &group : sweep.widths)
    width = max(width, wide(group.size));
  Expr work = wide(sweep.batch.size) * wide(sweep.rows.size) * width * team;

  Launch launch(b, select(count > 1, ceilDiv(work, threads), 0), threads);
  SmallVector<Expr> digits = delinearize(
      launch.getGlobalThread(), {0, wide(sweep.rows.size), width, team});
  for (Expr &digit : digits)
    digit = b.indexCast(digit, sweep.positionType);
  Point row(b, sweep.body);
  row.bindClamped(sweep.batch, digits[0]);
  row.bind(sweep.rows, digits[1]);
  row.actOnlyIf(equal(digits[3], 0));

  RowSums sums(sweep, [&](size_t) { return SmallVector<Expr>{digits[2]}; });
  b.forRange(digits[3], count, team, [&](const Expr &part) {
    Point at(&row);
    enter(at, part);
    for (auto [number, left] : llvm::enumerate(loads))
      sums.add(number, at[left.max], at[left.total],
               sums.evaluateAcross(number, at, left.weighted));
  });
  sums.combineLanes(team);
  for (const Output &output : whole)
    sums.write(row, output, equal(digits[2], 0));
}

} // namespace attn::gpu
