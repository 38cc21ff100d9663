#include "GPU/Sweep/RowSums.h"

using namespace mlir;

namespace attn::gpu {

using kernel::Combiner;

RowSums::RowSums(const Sweep &sweep,
                 function_ref<SmallVector<Expr>(size_t)> getPlaces)
    : sweep(sweep), b(sweep.b) {
  Type f32 = b.getF32Type();
  for (auto [number, consumer] : llvm::enumerate(sweep.form.consumers)) {
    sums.push_back({{b, -INFINITY, f32}, {b, 0, f32}, getPlaces(number), {}});
    if (consumer.values.value)
      for (size_t i = 0; i < sums.back().places.size(); ++i)
        sums.back().weighted.emplace_back(b, 0, f32);
  }
}

SmallVector<Expr> RowSums::evaluateAcross(size_t consumer, const Point &at,
                                          Value value) const {
  if (!value)
    return {};
  return llvm::map_to_vector(sums[consumer].places, [&](const Expr &place) {
    Point point(&at);
    point.bindClamped(sweep.widths[consumer], place);
    return point[value];
  });
}

Expr RowSums::keeps(size_t consumer, Point &at) const {
  kernel::AccumulateOp op = sweep.form.consumers[consumer].op;
  Expr kept = op.getKeep() ? at[op.getKeep()] : b.constant(true, b.getI1Type());
  if (op.getCombiner() == Combiner::Softmax)
    kept = kept & !equal(at[op.getTerm()], -INFINITY);
  return kept;
}

void RowSums::addColumn(size_t consumer, const Expr &term,
                        SmallVector<Expr> values) const {
  if (sweep.form.consumers[consumer].is(Combiner::Softmax))
    return add(consumer, term, 1, values);
  for (Expr &value : values)
    value = value * term;
  add(consumer, term, term, values);
}

void RowSums::add(size_t consumer, const Expr &max, const Expr &total,
                  ArrayRef<Expr> weighted) const {
  const Sums &own = sums[consumer];
  Expr before = own.max.get(), larger = attn::max(before, max);
  Expr ownScale = b.constant(1, larger.getType()), otherScale = ownScale;
  if (sweep.form.consumers[consumer].is(Combiner::Softmax)) {
    ownScale = softmaxWeight(b, before, larger);
    otherScale = softmaxWeight(b, max, larger);
  }
  own.max.set(larger);
  own.total.set(own.total.get() * ownScale + total * otherScale);
  for (auto [sum, other] : llvm::zip(own.weighted, weighted))
    sum.set(sum.get() * ownScale + other * otherScale);
}

void RowSums::combineLanes(int64_t team) const {
  for (int64_t bit = 1; bit < team; bit *= 2)
    for (auto [number, own] : llvm::enumerate(sums)) {
      auto fromOther = [&](const Variable &x) {
        return shuffleXor(x.get(), bit);
      };
      Expr max = fromOther(own.max), total = fromOther(own.total);
      add(number, max, total, llvm::map_to_vector(own.weighted, fromOther));
    }
}

void RowSums::write(const Point &row, const Output &output,
                    const Expr &ownsRow) const {
  Point at(&row);
  for (auto [consumer, own] : llvm::zip(sweep.form.consumers, sums)) {
    at.assume(consumer.op.getMax(), own.max.get());
    at.assume(consumer.op.getTotal(), own.total.get());
  }
  if (!output.consumer) {
    at.actOnlyIf(ownsRow);
    return output.perform(at);
  }
  size_t consumer = *output.consumer;
  const Sums &own = sums[consumer];
  for (auto [number, place] : llvm::enumerate(own.places)) {
    Point point(&at);
    point.bindClamped(sweep.widths[consumer], place);
    if (!own.weighted.empty())
      point.assume(sweep.form.consumers[consumer].op.getWeighted(),
                   own.weighted[number].get());
    output.perform(point);
  }
}

} // namespace attn::gpu
