#include "GPU/Sweep/Accumulator.h"

using namespace mlir;

namespace attn::gpu {

using kernel::Combiner;

Accumulator::Accumulator(const Sweep &sweep, const Task &task,
                         const Scores &scores)
    : sweep(sweep), b(sweep.b), task(task), scores(scores),
      hasMoved(b, false, b.getI1Type()) {
  Type f32 = b.getF32Type();
  for (const Form::Consumer &consumer : sweep.form.consumers) {
    State &state = states.emplace_back();
    state.consumer = &consumer;
    separateScale(state);
    state.terms = allocateTile(b, scores.layout, f32);
    state.shrink = allocateTile(b, scores.rowLayout, f32);
    state.max = allocateTile(b, scores.rowLayout, f32);
    state.totals =
        allocateTile(b, scores.layout.collapseRegistersOfRows(), f32);
    fillTile(b, state.max, -INFINITY);
    fillTile(b, state.totals, 0);
    if (!consumer.values.value)
      continue;
    for (int64_t i = 0; i < consumer.weightPieces; ++i)
      state.weights.pieces.push_back(
          allocateTile(b, scores.layout, consumer.values.type));
    RegistersAttr wide =
        sweep.getLayout(sweep.form.getTileWidth(consumer, sweep.tiles));
    state.weighted = allocateTile(b, wide, f32);
    fillTile(b, state.weighted, 0);
    // Tensor cores round towards zero, which would add up over the tiles.
    if (sweep.form.precision == fullPrecision)
      state.added = allocateTile(b, wide, f32);
  }
}

/// A scale costs nothing once it joins log2 e in the exponent's one FMA.
void Accumulator::separateScale(State &state) {
  state.unscaled = state.consumer->op.getTerm();
  state.scale = state.correction = b.constant(1, b.getF32Type());
  auto product = state.unscaled.getDefiningOp<arith::MulFOp>();
  if (!product || !state.consumer->is(Combiner::Softmax) ||
      sweep.form.precision == fullPrecision)
    return;
  for (int side : {1, 0}) {
    Expr scale = task.at.find(product->getOperand(side));
    if (scale.isNull())
      continue;
    Expr isUsable = (scale > 0x1p-30) & (scale < 0x1p30);
    state.unscaled = product->getOperand(1 - side);
    state.scale = select(isUsable, scale, 1.0);
    state.correction = select(isUsable, 1.0, scale);
    return;
  }
}

void Accumulator::forEachIn(Value tile, function_ref<void(Element &)> body) {
  Element::forEach(task.at, {simt::getLayout<RegistersAttr>(tile)}, body);
}

void Accumulator::evaluateTerms(const ColumnTile &tile, bool isFull) {
  scores.forEach(tile, isFull, [&](Element &at) {
    for (Value predicate : {sweep.form.keep, sweep.form.fill.unfilled})
      if (isFull && predicate)
        at.assume(predicate, true);
    for (const State &state : states) {
      kernel::AccumulateOp op = state.consumer->op;
      Expr kept = op.getKeep() ? at[op.getKeep()] : true;
      if (!state.consumer->is(Combiner::Softmax))
        kept = kept & at.isInside(1);
      Expr term = at[state.unscaled];
      switch (op.getCombiner()) {
      case Combiner::Softmax:
        term = isFull ? term : term * state.correction;
        at.write(state.terms, select(kept, term, -INFINITY));
        break;
      case Combiner::Max:
        at.reduce<arith::MaximumFOp>(state.max, select(kept, term, -INFINITY));
        break;
      case Combiner::Sum:
        at.reduce<arith::AddFOp>(state.totals, select(kept, term, 0.0));
        if (op.getFactor())
          term = term * at[op.getFactor()];
        at.write(state.terms, select(kept, term, 0.0));
        break;
      }
    }
  });
}

void Accumulator::hideMissingColumns(const ColumnTile &tile) {
  for (const State &state : states)
    if (state.consumer->is(Combiner::Softmax))
      scores.forEach(tile, /*isWhole=*/false, [&](Element &at) {
        at.update(state.terms, [&](Expr term) {
          return select(at.isInside(1), term, -INFINITY);
        });
      });
}

void Accumulator::exponentiate(const ColumnTile &tile, const State &state) {
  Type f32 = b.getF32Type();
  Value largest = allocateTile(b, scores.rowLayout, f32);
  Value slopes = allocateTile(b, scores.rowLayout, f32);
  Value shifts = allocateTile(b, scores.rowLayout, f32);
  forEachIn(largest,
            [&](Element &row) { row.write(largest, row.read(state.max)); });
  // A NaN need not reach the maximum: it reaches the weights anyway.
  forEachIn(state.terms, [&](Element &at) {
    at.reduce<arith::MaxNumFOp>(largest, at.read(state.terms));
  });

  Expr slope = state.scale * std::numbers::log2e;
  // The rounding of a huge max * slope would overflow the weights. A power of
  // two is exact, and such scores are too coarse to notice the difference.
  constexpr int32_t exponentBits = 0x7F800000;
  Expr exactSlope = b.make<arith::BitcastOp>(
      f32, (b.make<arith::BitcastOp>(b.getI32Type(), slope.getValue()) &
            exponentBits)
               .getValue());
  forEachIn(largest, [&](Element &row) {
    Expr after = row.read(largest);
    Expr base = select(equal(after, -INFINITY), 0.0, after);
    Expr size = b.make<math::AbsFOp>((base * slope).getValue());
    Expr own = select(size < 0x1p24, slope, exactSlope);
    row.write(slopes, own);
    row.write(shifts, b.make<arith::NegFOp>((base * own).getValue()));
    row.update(state.max, [&](const Expr &before) {
      row.write(state.shrink,
                b.make<math::Exp2Op>(((before - base) * slope).getValue()));
      if (sweep.tiles.lazy)
        row.reduce<arith::OrIOp>(hasMoved.getSlot(), after > before);
      return after;
    });
  });
  forEachIn(state.totals, [&](Element &at) {
    at.update(state.totals,
              [&](Expr sum) { return sum * at.read(state.shrink); });
  });

  Value factor = state.consumer->op.getFactor();
  scores.forEach(tile, /*isWhole=*/false, [&](Element &at) {
    at.update(state.terms, [&](const Expr &term) {
      Expr weight = sweep.form.precision == fullPrecision
                        ? softmaxWeight(b, term, at.read(largest))
                        : b.make<math::Exp2Op>(math::FmaOp::create(
                              b, term.getValue(), at.read(slopes).getValue(),
                              at.read(shifts).getValue()));
      at.reduce<arith::AddFOp>(state.totals, weight);
      // The factor of a column that is left out may be anything.
      return factor ? select(equal(weight, 0.0), 0.0, weight * at[factor])
                    : weight;
    });
  });
}

void Accumulator::weigh(const ColumnTile &tile) {
  Expr isFull = !tile.isMixed;
  for (const State &state : states)
    isFull = isFull & equal(state.correction, 1.0);
  b.ifThen(
      isFull, [&] { evaluateTerms(tile, /*isFull=*/true); },
      [&] {
        evaluateTerms(tile, /*isFull=*/false);
        b.ifThen(sweep.isRagged(tile), [&] { hideMissingColumns(tile); });
      });
  hasMoved.set(false);
  for (const State &state : states)
    if (state.consumer->is(Combiner::Softmax))
      exponentiate(tile, state);
}

void Accumulator::rescale() {
  for (const State &state : states)
    if (state.weighted && !state.added && state.consumer->is(Combiner::Softmax))
      b.ifThen(sweep.tiles.lazy ? hasMoved.get() : true, [&] {
        forEachIn(state.weighted, [&](Element &at) {
          at.update(state.weighted,
                    [&](Expr sum) { return sum * at.read(state.shrink); });
        });
      });
}

void Accumulator::roundWeights() {
  for (const State &state : states)
    if (state.weighted)
      forEachIn(state.terms, [&](Element &at) {
        SmallVector<Expr> pieces = splitIntoPieces(
            at.read(state.terms), state.consumer->values.type,
            state.consumer->weightPieces, /*keepsInfinity=*/false);
        for (auto [tile, piece] : llvm::zip(state.weights.pieces, pieces))
          at.write(tile, piece);
      });
}

void Accumulator::startProducts(function_ref<Matrix(size_t)> getValues) {
  for (auto [number, state] : llvm::enumerate(states))
    if (state.weighted)
      multiply(sweep, state.weights, getValues(number),
               state.added ? state.added : state.weighted,
               /*startsAtZero=*/state.added != nullptr);
  closeProducts(sweep);
}

void Accumulator::finishProducts() {
  SmallVector<Value> sums;
  for (const State &state : states)
    if (state.weighted)
      sums.push_back(state.added ? state.added : state.weighted);
  waitForProducts(sweep, sums);
  for (const State &state : states)
    if (state.added)
      forEachIn(state.added, [&](Element &at) {
        at.update(state.weighted, [&](Expr sum) {
          if (state.consumer->is(Combiner::Softmax))
            sum = sum * at.read(state.shrink);
          return sum + at.read(state.added);
        });
      });
}

/// One bit for each of this warp's rows that passes the test.
Expr Accumulator::findRows(const Task &again,
                           function_ref<Expr(Element &)> test) {
  Variable found(b, 0, b.getI32Type());
  Element::forEach(
      again.at, {scores.rowLayout, {again.rows, {}}}, [&](Element &row) {
        Expr place = row.position(0) - again.rows.begin;
        Expr bit = place % 16 + place / (16 * sweep.tiles.warps) * 16;
        Expr holds = test(row) & row.isInside(0);
        Expr one = select(holds, b.constant(1, bit.getType()), 0);
        row.reduce<arith::OrIOp>(
            found.getSlot(),
            b.make<arith::ShLIOp>(one.getValue(), bit.getValue()));
      });
  return found.get();
}

/// The rows whose sums may owe a NaN to a weight or a piece of zero.
Expr Accumulator::findSpoiltRows(const Task &again,
                                 const StagedTiles &results) {
  Expr rows = 0;
  for (const State &state : states) {
    kernel::AccumulateOp op = state.consumer->op;
    bool isSoftmax = state.consumer->is(Combiner::Softmax);
    if (!state.weighted ||
        (!isSoftmax && !op.getKeep() && sweep.form.precision == 1))
      continue;
    // Only an infinity or a NaN survives multiplication by zero.
    Value residue = allocateTile(b, scores.rowLayout, b.getF32Type());
    fillTile(b, residue, 0);
    forEachIn(state.weighted, [&](Element &at) {
      at.reduce<arith::AddFOp>(residue, at.read(state.weighted) * 0.0);
    });
    rows = rows | findRows(again, [&](Element &row) {
             Expr isSpoilt = !equal(row.read(residue), 0.0);
             if (!isSoftmax)
               return isSpoilt;
             // A NaN among the scores would come again.
             Expr total = row.read(results.at(op.getTotal()));
             return isSpoilt & equal(total, total);
           });
  }
  return rows;
}

void Accumulator::finish(const Expr &number, const Plan &plan,
                         const Parts &parts) {
  Task again(sweep, hide(number), parts.getCount());
  parts.enter(again.at, again.part);
  StagedTiles results;
  for (const State &state : states) {
    kernel::AccumulateOp op = state.consumer->op;
    Value total = allocateTile(b, scores.rowLayout, b.getF32Type());
    fillTile(b, total, 0);
    forEachIn(state.totals, [&](Element &at) {
      at.reduce<arith::AddFOp>(total, at.read(state.totals));
    });
    forEachIn(state.max, [&](Element &row) {
      row.update(state.max, [&](Expr max) { return max * state.scale; });
    });
    results[op.getMax()] = state.max;
    results[op.getTotal()] = total;
    if (state.weighted)
      results[op.getWeighted()] = state.weighted;
  }

  const Fill &fill = sweep.form.fill;
  Expr spoilt = findSpoiltRows(again, results), filled = 0;
  if (fill.mayCount())
    filled = findRows(again, [&](Element &row) {
      return fill.counts(row.read(states[0].max));
    });

  parts.forEachOutput([&](const Output &output) {
    Domain domain{scores.rowLayout, {again.rows, {}}};
    if (std::optional<size_t> wide = output.consumer) {
      domain.layout = sweep.getLayout(
          sweep.form.getTileWidth(*states[*wide].consumer, sweep.tiles));
      domain.stretches[1] = sweep.getWidth(*wide, again.widthShare);
    }
    Element::forEach(again.at, domain, results, [&](Element &at) {
      if (!output.consumer)
        at.actOnlyIf(equal(again.widthShare, 0));
      output.perform(at);
    });
  });

  b.ifThen(!equal(spoilt | filled, 0), [&] {
    syncWarp(b);
    Plan::Walk walk = plan.open(again, parts.getCount());
    Variable left(b, spoilt | select(walk.live < sweep.tileCount, filled,
                                     b.constant(0, b.getI32Type())));
    b.whileLoop([&] { return !equal(left.get(), 0); },
                [&] {
                  Expr bit =
                      b.make<math::CountTrailingZerosOp>(left.get().getValue());
                  left.set(left.get() & (left.get() - 1));
                  Expr band =
                      bit / 16 * sweep.tiles.warps + threadNumber(b) / warpSize;
                  redoRow(sweep, plan, parts, again, walk,
                          again.rows.begin + band * 16 + bit % 16);
                });
  });
}

} // namespace attn::gpu
