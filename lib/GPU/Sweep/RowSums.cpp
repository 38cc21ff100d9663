#include "GPU/Sweep/RowSums.h"

using namespace mlir;

namespace attn::gpu {

RowSums::RowSums(
    const GridSweep &sweep,
    function_ref<SmallVector<Expr>(const tile::Reduction &)> getPlaces)
    : sweep(sweep) {
  for (const tile::Reduction &sum : sweep.form.program.reductions) {
    auto add = [&](std::optional<Expr> place) {
      slots.push_back(
          {sum, place, {sweep.b, sum.identity, sum.result.getType()}});
    };
    if (sum.isWide())
      llvm::for_each(getPlaces(sum), add);
    else
      add(std::nullopt);
  }
}

void RowSums::forEachSlot(
    Thread &at, function_ref<void(Thread &, const StateSlot &)> visit) const {
  for (const StateSlot &slot : slots)
    if (!slot.place)
      visit(at, slot);
  for (const StateSlot &slot : slots)
    if (slot.place) {
      Thread inner(&at);
      inner.bindClamped(sweep.widthOf(slot.sum), *slot.place);
      visit(inner, slot);
    }
}

void RowSums::update(const Thread &column) const {
  Thread point(&column);
  forEachSlot(point, [](Thread &at, const StateSlot &slot) {
    const tile::Reduction &sum = slot.sum;
    Expr term = at[sum.term];
    if (sum.values)
      term = term * at[sum.values];
    if (sum.where)
      term = select(at[sum.where], term, 0.0);
    slot.value.set(at.advance(sum, slot.value.get(), term));
  });
}

void RowSums::merge(
    const Thread &row,
    function_ref<Expr(Thread &, const StateSlot &)> getOther) const {
  Thread point(&row);
  forEachSlot(point, [&](Thread &at, const StateSlot &slot) {
    at.assume(slot.sum.own, slot.value.get());
    at.assume(slot.sum.other, getOther(at, slot));
    slot.value.set(at[slot.sum.merged]);
  });
}

void RowSums::merge(const Thread &part) const {
  merge(part,
        [](Thread &at, const StateSlot &slot) { return at[slot.sum.term]; });
}

void RowSums::combineLanes(const Thread &row, int64_t team) const {
  for (int64_t bit = 1; bit < team; bit *= 2)
    merge(row, [&](Thread &, const StateSlot &slot) {
      return shuffleXor(slot.value.get(), bit);
    });
}

void RowSums::write(const Thread &row, const Expr &ownsRow) const {
  forEachOutput(sweep,
                [&](const tile::Reduction *wide, ArrayRef<Operation *> stores) {
                  Thread point(&row);
                  forEachSlot(point, [&](Thread &at, const StateSlot &slot) {
                    at.assume(slot.sum.result, slot.value.get());
                    if (&slot.sum == wide)
                      at.performEffects(stores);
                  });
                  if (!wide) {
                    point.actOnlyIf(ownsRow);
                    point.performEffects(stores);
                  }
                });
}

} // namespace attn::gpu
