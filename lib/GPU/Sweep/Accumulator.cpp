#include "GPU/Sweep/Accumulator.h"

using namespace mlir;

namespace attn::gpu {

using Kind = arith::AtomicRMWKind;
using tile::Reduction;

Accumulator::Accumulator(const GridSweep &sweep, const BlockTask &task,
                         ScoreTile &scores)
    : sweep(sweep), program(sweep.form.program), b(sweep.b), task(task),
      scores(scores), hasMoved(b, false) {
  auto allocate = [&](Value value, RegistersAttr layout) {
    return tiles[value] = allocateTile(b, layout, value.getType());
  };
  for (const tile::Step &step : program.steps) {
    for (Value stage : step.stages)
      scores.stage(stage, allocate(stage, scores.layout));
    for (Value value : step.rowValues)
      scores.stage(value, allocate(value, scores.rowLayout));
  }
  for (const Reduction &sum : program.reductions) {
    RegistersAttr layout = sum.kind == Kind::addf && !sum.isPivot
                               ? scores.layout.collapseRegistersOfRows()
                               : scores.rowLayout;
    if (sum.values) {
      const Form::Consumer &consumer = sweep.form.getConsumer(sum);
      layout = sweep.getLayout(sweep.form.getTileWidth(consumer, sweep.tiles));
      WeightedSum &own = sums.emplace_back(WeightedSum{&consumer, {}, {}});
      for (int64_t i = 0; i < consumer.weightPieces; ++i)
        own.weights.pieces.push_back(
            allocateTile(b, scores.layout, consumer.values.type));
      // Tensor cores round towards zero, which would add up over the tiles.
      if (sweep.form.precision == fullPrecision)
        own.added = allocateTile(b, layout, b.getF32Type());
    }
    fillTile(b, allocate(sum.result, layout), sum.identity);
  }
}

void Accumulator::forEachIn(Value tile,
                            function_ref<void(TileElement &)> body) {
  TileElement::forEach(task.at, {simt::getLayout<RegistersAttr>(tile)}, body);
}

/// All of a step but its pivots. In the first, columns past the end become the
/// identity.
void Accumulator::evaluate(const tile::Step &step, const ColumnTile &tile,
                           bool isFull) {
  bool isFirst = &step == &program.steps.front();
  scores.forEach(tile, isFull, [&](TileElement &at) {
    if (isFull) {
      at.assumeFull(program.predicates);
      for (tile::ExpectOp hint : sweep.body.getOps<tile::ExpectOp>())
        at.assume(hint.getValue(), hint.getUsual().convertToDouble());
    }
    Expr isInside = isFirst ? at.isInside(1) : true;
    for (Value stage : step.stages) {
      Expr element = at[stage.getDefiningOp<tile::StageOp>().getValue()];
      if (llvm::none_of(step.reductions, [&](auto *sum) {
            return sum->isPivot && sum->term == stage;
          }))
        element = select(isInside, element, 0.0);
      at.assume(stage, element);
      at.write(tiles.at(stage), element);
    }
    for (const Reduction *sum : step.reductions)
      if (!sum->values && !sum->isPivot)
        at.reduce(sum->kind, tiles.at(sum->result),
                  select(isInside, at[sum->term], sum->identity));
  });
  // Only a sweep's last tile pays for this, and not each masked one.
  for (const Reduction *sum : step.reductions)
    if (isFirst && !isFull && sum->isPivot)
      b.ifThen(sweep.isRagged(tile), [&] {
        scores.forEach(tile, /*isWhole=*/false, [&](TileElement &at) {
          at.update(tiles.at(sum->term), [&](Expr term) {
            return select(at.isInside(1), term, sum->identity);
          });
        });
      });
}

void Accumulator::movePivots(const tile::Step &step) {
  auto pivots =
      llvm::filter_to_vector(step.reductions, std::mem_fn(&Reduction::isPivot));
  if (pivots.empty())
    return;
  StagedTiles next;
  for (const Reduction *sum : pivots) {
    Value after = next[sum->after] =
        allocateTile(b, scores.rowLayout, sum->after.getType());
    Value terms = tiles.at(sum->term);
    forEachIn(after, [&](TileElement &row) {
      row.write(after, row.read(tiles.at(sum->result)));
    });
    forEachIn(terms, [&](TileElement &at) {
      at.reduce(sum->kind, after, at.read(terms));
    });
  }
  TileElement::forEach(task.at, {scores.rowLayout}, [&](TileElement &row) {
    for (const Reduction *sum : pivots)
      row.update(tiles.at(sum->result), [&](const Expr &before) {
        Expr after = row.read(next.at(sum->after));
        row.assume(sum->before, before);
        row.assume(sum->after, after);
        if (sweep.tiles.lazy)
          row.reduce(Kind::ori, hasMoved.getSlot(), !equal(after, before));
        return after;
      });
    for (Value value : step.rowValues)
      row.write(tiles.at(value), row[value]);
  });
}

void Accumulator::rescale(const Reduction &sum) {
  Value state = tiles.at(sum.result);
  forEachIn(state, [&](TileElement &at) {
    at.update(state, [&](Expr before) {
      return before * at.read(tiles.at(sum.rescale));
    });
  });
}

void Accumulator::weigh(const ColumnTile &tile) {
  Expr isFull = !tile.isMixed;
  for (tile::ExpectOp hint : sweep.body.getOps<tile::ExpectOp>())
    isFull = isFull & equal(task.at.find(hint.getValue()),
                            hint.getUsual().convertToDouble());
  hasMoved.set(false);
  for (const tile::Step &step : program.steps) {
    for (const Reduction *sum : step.reductions)
      if (sum->rescale && !sum->values)
        rescale(*sum);
    b.ifThen(
        &step == &program.steps.front() ? isFull : false,
        [&] { evaluate(step, tile, /*isFull=*/true); },
        [&] { evaluate(step, tile, /*isFull=*/false); });
    movePivots(step);
  }
}

void Accumulator::rescale() {
  for (const WeightedSum &own : sums)
    if (const Reduction &sum = *own.consumer->sum; sum.rescale && !own.added)
      b.ifThen(sweep.tiles.lazy ? hasMoved.get() : true, [&] { rescale(sum); });
}

void Accumulator::roundWeights() {
  for (const WeightedSum &own : sums) {
    Value weights = tiles.at(own.consumer->sum->term);
    forEachIn(weights, [&](TileElement &at) {
      SmallVector<Expr> pieces =
          splitIntoPieces(at.read(weights), own.consumer->values.type,
                          own.consumer->weightPieces, /*keepsInfinity=*/false);
      for (auto [tile, piece] : llvm::zip(own.weights.pieces, pieces))
        at.write(tile, piece);
    });
  }
}

void Accumulator::startProducts(function_ref<Matrix(size_t)> getValues) {
  for (auto [number, own] : llvm::enumerate(sums))
    multiply(sweep, own.weights, getValues(number),
             pairPieces(own.consumer->weightPieces, own.consumer->values.pieces,
                        sweep.form.precision),
             own.added ? own.added : tiles.at(own.consumer->sum->result),
             /*startsAtZero=*/own.added != nullptr);
  closeProducts(sweep);
}

void Accumulator::finishProducts() {
  waitForProducts(sweep, llvm::map_to_vector(sums, [&](const WeightedSum &own) {
                    return own.added ? own.added
                                     : tiles.at(own.consumer->sum->result);
                  }));
  for (const WeightedSum &own : sums) {
    const Reduction &sum = *own.consumer->sum;
    if (own.added)
      forEachIn(own.added, [&](TileElement &at) {
        at.update(tiles.at(sum.result), [&](Expr state) {
          if (sum.rescale)
            state = state * at.read(tiles.at(sum.rescale));
          return state + at.read(own.added);
        });
      });
  }
}

/// One bit for each of this warp's rows that passes the test.
Expr Accumulator::findRows(const BlockTask &again, const StagedTiles &results,
                           function_ref<Expr(TileElement &)> test) {
  Variable found(b, 0, b.getI32Type());
  TileElement::forEach(
      again.at, {scores.rowLayout, {again.rows, {}}}, results,
      [&](TileElement &row) {
        Expr place = row.position(0) - again.rows.begin;
        Expr bit = place % 16 + place / (16 * sweep.tiles.warps) * 16;
        Expr holds = test(row) & row.isInside(0);
        Expr one = select(holds, b.constant(1, bit.getType()), 0);
        row.reduce(Kind::ori, found.getSlot(), b.make<arith::ShLIOp>(one, bit));
      });
  return found.get();
}

/// The rows whose sums may owe a NaN to a weight or a piece of zero.
Expr Accumulator::findSpoiltRows(const BlockTask &again,
                                 const StagedTiles &results) {
  Expr rows = 0;
  for (const WeightedSum &own : sums) {
    const Reduction &sum = *own.consumer->sum;
    if (!sum.where && sweep.form.precision == 1)
      continue;
    // Only an infinity or a NaN survives multiplication by zero.
    Value residue = allocateTile(b, scores.rowLayout, b.getF32Type());
    Value state = tiles.at(sum.result);
    fillTile(b, residue, 0);
    forEachIn(state, [&](TileElement &at) {
      at.reduce(Kind::addf, residue, at.read(state) * 0.0);
    });
    Value condition = sum.redo ? sum.redo.getCondition() : Value();
    rows = rows | findRows(again, results, [&](TileElement &row) {
             Expr isSpoilt = !equal(row.read(residue), 0.0);
             return condition ? isSpoilt & row[condition] : isSpoilt;
           });
  }
  return rows;
}

/// Adds up what the threads of each row have summed apart.
StagedTiles Accumulator::getResults() {
  StagedTiles results;
  for (const Reduction &sum : program.reductions) {
    Value state = results[sum.result] = tiles.at(sum.result);
    if (sum.values || simt::getLayout<RegistersAttr>(state) == scores.rowLayout)
      continue;
    Value whole = results[sum.result] =
        allocateTile(b, scores.rowLayout, sum.result.getType());
    fillTile(b, whole, sum.identity);
    forEachIn(state, [&](TileElement &at) {
      at.reduce(sum.kind, whole, at.read(state));
    });
  }
  return results;
}

void Accumulator::finish(const Expr &number, const TileList &list) {
  BlockTask again(sweep, hide(number));
  StagedTiles results = getResults();
  Expr spoilt = findSpoiltRows(again, results), filled = 0;
  if (program.needsFills)
    filled = findRows(again, results, [&](TileElement &row) {
      return row[program.needsFills];
    });

  forEachOutput(sweep, [&](const Reduction *wide,
                           ArrayRef<Operation *> stores) {
    Domain domain{scores.rowLayout, {again.rows, {}}};
    if (wide) {
      domain.layout = simt::getLayout<RegistersAttr>(tiles.at(wide->result));
      domain.tileAxes[1] =
          sweep.getWidth(sweep.form.getConsumer(*wide), again.widthShare);
    }
    TileElement::forEach(again.at, domain, results, [&](TileElement &at) {
      if (!wide)
        at.actOnlyIf(equal(again.widthShare, 0));
      at.performEffects(stores);
    });
  });

  b.ifThen(!equal(spoilt | filled, 0), [&] {
    syncWarp(b);
    TileList::Walk walk = list.open(again);
    Expr rows = spoilt | select(walk.live < sweep.tileCount, filled,
                                b.constant(0, b.getI32Type()));
    forEachBit(rows, [&](const Expr &bit) {
      Expr band = bit / 16 * sweep.tiles.warps + threadNumber(b) / warpSize;
      redoRow(sweep, list, again, walk,
              again.rows.begin + band * 16 + bit % 16);
    });
  });
}

} // namespace attn::gpu
