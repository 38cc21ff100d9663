#include "CPU/Schedules/BlockAccumulator.h"

#include "CPU/Panels/Layout.h"
#include "CPU/Schedules/PartialState.h"
#include "Codegen/Softmax.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace attn::cpu {
namespace {

using kernel::Combiner;

/// Each panel starts with the quickest round, and goes through a later one only
/// if its results call for it.
enum Round : int64_t {
  /// Skips tiles that hold nothing but a very low fill.
  Quick,
  /// Visits them too: some row had no score far enough above the fill.
  WithFills,
  /// Also selects each product, since 0 * NaN may have spoilt a sum.
  Careful,
};

class BlockAccumulator {
public:
  BlockAccumulator(Task &task, const Sweep &sweep,
                   kernel::AccumulateOp consumer, const Strip &block,
                   const Expr &blockRows, const Tile &memory,
                   const Expr &siblingFloats, const Expr &finishes)
      : task(task), b(task.b), sweep(sweep), tiles(sweep.tiles),
        consumer(consumer), fill(findFill(consumer)), block(block),
        memory(memory), blockRows(blockRows), siblingFloats(siblingFloats),
        finishes(finishes),
        layout((tiles.rowLanes ? createRowLanes : createColumnLanes)(
            task, sweep, consumer, block, blockRows)) {
    panelFacts =
        task.scratch(b.getIndexType(), blockRows * sweep.siblings.getMost() /
                                           tiles.panel * factCount);
    if (mayCrossChunks())
      earlierMemory =
          task.scratch(b.getF32Type(),
                       blockRows * PartialState::floatsPerRow(sweep, consumer));
  }

  void run(const Strip &range);

private:
  /// What is remembered of each panel between tiles.
  enum Fact : int64_t { NextRound, OpenChunk, HasEarlier, factCount };
  Tile fact(const Strip &panel, Fact which) const {
    return panelFacts.advanced(
        (sweep.siblings.getCurrent() * blockRows + panel.begin - block.begin) /
            tiles.panel * factCount +
        which);
  }
  PartialState stateIn(const Tile &where, const Strip &panel) const {
    return {task,
            sweep,
            consumer,
            where.advanced(sweep.siblings.getCurrent() * siblingFloats),
            block.begin,
            panel};
  }
  /// With lanes along memory, each chunk is always a task of its own.
  bool mayCrossChunks() const {
    return tiles.rowLanes && !(sweep.columns.size <= tiles.chunk).is(true);
  }
  bool isSoftmax() { return consumer.getCombiner() == Combiner::Softmax; }
  bool mayNeedCare() {
    return consumer.getValue() && (consumer.getKeep() || isSoftmax());
  }

  void forEachPanelOfRound(function_ref<void(const Strip &)> body);
  Liveness classify(const Strip &rows, const Strip &columns, Effort effort);
  void visitTile(const Strip &tile);
  void closeEarlierChunk(const Patch &patch);
  void accumulate(const Patch &patch, const Expr &full);
  void evaluateTerms(const Patch &patch, Staged staged, bool full,
                     const Tile &running);
  void consume(const Patch &patch, const PartialState &state,
               const Tile *rescale);
  Expr roundNeeded(const PartialState &state);

  Task &task;
  Emitter &b;
  const Sweep &sweep;
  const Tiles &tiles;
  kernel::AccumulateOp consumer;
  Fill fill;
  Strip block;
  Tile memory, earlierMemory, panelFacts;
  Expr blockRows, siblingFloats, finishes;
  std::unique_ptr<Layout> layout;
  Expr round;
};

void BlockAccumulator::forEachPanelOfRound(
    function_ref<void(const Strip &)> body) {
  forEachPart(b, block, tiles.panel, [&](const Strip &panel, Expr) {
    b.ifThen(equal(fact(panel, NextRound).load(b), round),
             [&] { body(panel); });
  });
}

void BlockAccumulator::run(const Strip &range) {
  sweep.forEachSibling(task, [&] {
    forEachPart(b, block, tiles.panel, [&](const Strip &panel, Expr) {
      fact(panel, NextRound).store(b, Quick);
    });
  });
  auto forAllPanels = [&](function_ref<void(const Strip &)> body) {
    sweep.forEachSibling(task, [&] { forEachPanelOfRound(body); });
  };
  Variable nextRound(b, Quick), lastRound(b, Quick);
  auto runRound = [&] {
    round = nextRound.get();
    nextRound.set(round + 1);
    forAllPanels([&](const Strip &panel) {
      stateIn(memory, panel).clear();
      fact(panel, OpenChunk).store(b, -1);
      fact(panel, HasEarlier).store(b, 0);
    });
    sweep.forEachLiveTile(
        range,
        [&](const Strip &columns) {
          return classify(block, columns, Effort::Lines).any;
        },
        [&](const Strip &tile) {
          sweep.forEachSibling(task, [&] { visitTile(tile); });
        });
    forAllPanels([&](const Strip &panel) {
      PartialState state = stateIn(memory, panel);
      if (mayCrossChunks())
        b.ifThen(fact(panel, HasEarlier).load(b) > 0,
                 [&] { state.mergeFrom(stateIn(earlierMemory, panel)); });
      Expr needed = roundNeeded(state);
      b.ifThen(
          needed > round,
          [&] {
            fact(panel, NextRound).store(b, needed);
            lastRound.set(max(lastRound.get(), needed));
          },
          [&] { b.ifThen(finishes, [&] { state.finish(); }); });
    });
  };
  b.whileLoop([&] { return nextRound.get() <= lastRound.get(); }, runRound);
}

Liveness BlockAccumulator::classify(const Strip &rows, const Strip &columns,
                                    Effort effort) {
  Liveness kept =
      sweep.classify(task, consumer.getKeep(), rows, columns, effort);
  if (!fill.unfilled)
    return kept;
  Liveness unfilled =
      sweep.classify(task, fill.unfilled, rows, columns, effort);
  return {kept.any & (unfilled.any | (round > Quick)), kept.all & unfilled.all};
}

void BlockAccumulator::visitTile(const Strip &tile) {
  Variable prepared(b, false, b.getI1Type());
  auto visit = [&](const Patch &patch, const Expr &full) {
    b.ifThen(!prepared.get(), [&] {
      layout->prepareTile(
          tile, sweep.endsWith(task, consumer.getKeep(), block, tile));
      prepared.set(true);
    });
    sweep.survey(equal(round, Quick), patch.panel, patch.columns, full);
    if (mayCrossChunks())
      closeEarlierChunk(patch);
    accumulate(patch, full);
  };
  auto forEachLivePart =
      [&](const Strip &rows,
          function_ref<void(const Strip &, const Expr &)> body) {
        sweep.forEachLivePart(
            tile,
            [&](const Strip &some) {
              return classify(rows, some, Effort::Area);
            },
            body);
      };

  // A predicate that is the same for all rows is classified once.
  if (tiles.rowLanes && !sweep.axes.varies(consumer.getKeep(), Role::Row) &&
      !sweep.axes.varies(fill.unfilled, Role::Row)) {
    forEachLivePart(block, [&](const Strip &columns, const Expr &full) {
      forEachPanelOfRound(
          [&](const Strip &panel) { visit({panel, tile, columns}, full); });
    });
    return;
  }
  forEachPanelOfRound([&](const Strip &panel) {
    forEachLivePart(panel, [&](const Strip &columns, const Expr &full) {
      visit({panel, tile, columns}, full);
    });
  });
}

/// On entering a new chunk of columns, moves the running state aside.
void BlockAccumulator::closeEarlierChunk(const Patch &patch) {
  const Strip &panel = patch.panel;
  Expr chunk = patch.tile.begin / tiles.chunk;
  Expr open = fact(panel, OpenChunk).load(b);
  b.ifThen((open >= 0) & (open < chunk), [&] {
    PartialState state = stateIn(memory, panel);
    PartialState earlier = stateIn(earlierMemory, panel);
    b.ifThen(equal(fact(panel, HasEarlier).load(b), 0),
             [&] { earlier.clear(); });
    fact(panel, HasEarlier).store(b, 1);
    earlier.mergeFrom(state);
    state.clear();
  });
  fact(panel, OpenChunk).store(b, chunk);
}

/// Evaluates the body. Scores 0 get the terms, or under `sum` just -inf for
/// each column left out; `running` takes their maximum or their sum.
void BlockAccumulator::evaluateTerms(const Patch &patch, Staged staged,
                                     bool full, const Tile &running) {
  Value keep = consumer.getKeep(), factor = consumer.getFactor();
  if (!full)
    for (Value predicate : {keep, fill.unfilled})
      layout->stage(patch, predicate, {}, staged);
  layout->forEachScore(
      patch, staged,
      /*isShort=*/full && staged.contains(findUnfilledTerm(consumer)),
      [&](Point &at) {
        for (Value predicate : {keep, fill.unfilled})
          if (full && predicate)
            at.assume(predicate, true);
        Expr kept = keep ? at[keep] : true;
        Expr term = at[consumer.getTerm()];
        switch (consumer.getCombiner()) {
        case Combiner::Softmax:
          // Adding zero keeps LLVM from making a slow masked store.
          term = full ? term : select(kept, term, -INFINITY) + 0.0;
          at.write(layout->getScores(patch, 0), term);
          keepLarger(at, running, term);
          break;
        case Combiner::Max:
          term = select(kept, term, -INFINITY);
          at.update(running,
                    [&](const Expr &before) { return max(before, term); });
          break;
        case Combiner::Sum:
          if (consumer.getValue())
            at.write(layout->getScores(patch, 1),
                     select(kept, factor ? term * at[factor] : term, 0.0));
          if (!full && mayNeedCare())
            at.write(layout->getScores(patch, 0),
                     select(kept, b.constant(0.0, term.getType()), -INFINITY));
          term = select(kept, term, 0.0);
          at.update(running, [&](const Expr &sum) { return sum + term; });
          break;
        }
      });
}

void BlockAccumulator::accumulate(const Patch &patch, const Expr &full) {
  PartialState state = stateIn(memory, patch.panel);
  Loops eachRow = state.eachRow();
  Value factor = consumer.getFactor();
  Staged staged = layout->produce(patch);
  layout->stage(patch, consumer.getTerm(), {consumer.getKeep(), fill.unfilled},
                staged);
  layout->stage(patch, factor, {}, staged);

  bool sums = consumer.getCombiner() == Combiner::Sum;
  Tile largest = state.perRowRegisters(), added = state.perRowRegisters();
  task.generic(eachRow, [&](Point &at) {
    at.write(largest, at.read(state.max));
    at.write(added, 0);
  });
  const Tile &running = sums ? added : largest;
  auto evaluateMixed = [&] {
    evaluateTerms(patch, staged, /*full=*/false, running);
  };
  if (std::optional<Tile> found = layout->getLargest(patch)) {
    auto takeFound = [&] {
      task.generic(eachRow, [&](Point &at) {
        keepLarger(at, largest, at.read(*found));
      });
    };
    const Expr &count = patch.columns.count;
    Expr excess = select(patch.panel.count > tiles.tail, count % tiles.group,
                         count % tiles.widestGroup());
    b.ifThen(full & equal(excess, 0), takeFound, evaluateMixed);
  } else {
    b.ifThen(
        sums && mayNeedCare() ? full & (round < Careful) : full,
        [&] { evaluateTerms(patch, staged, /*full=*/true, running); },
        evaluateMixed);
  }

  if (isSoftmax())
    layout->forEachScore(patch, staged, /*isShort=*/false, [&](Point &at) {
      Expr weight = softmaxWeight(b, at.read(layout->getScores(patch, 0)),
                                  at.read(largest));
      at.update(added, [&](const Expr &sum) { return sum + weight; });
      if (!consumer.getValue())
        return;
      // The factor of a column that is left out may be anything.
      at.write(layout->getScores(patch, 1),
               factor ? select(equal(weight, 0.0), 0.0, weight * at[factor])
                      : weight);
    });

  Tile rescale = state.perRowRegisters();
  task.generic(eachRow, [&](Point &at) {
    Expr after = at.read(largest), scale = 1;
    at.update(state.max, [&](const Expr &before) {
      if (isSoftmax())
        scale = softmaxWeight(b, before, after);
      return after;
    });
    at.write(rescale, scale);
    at.update(state.total,
              [&](const Expr &sum) { return sum * scale + at.read(added); });
  });
  if (consumer.getValue())
    consume(patch, state, isSoftmax() ? &rescale : nullptr);
}

void BlockAccumulator::consume(const Patch &patch, const PartialState &state,
                               const Tile *rescale) {
  Tile weights = layout->getScores(patch, 1);
  b.ifThen(
      mayNeedCare() ? round < Careful : true,
      [&] { layout->consume(patch, weights, state.weighted, rescale); },
      [&] {
        if (rescale)
          task.generic(state.eachSum(), [&](Point &at) {
            at.update(state.weighted,
                      [&](const Expr &sum) { return sum * at.read(*rescale); });
          });
        layout->forEachProduct(patch, [&](Point &at, const Expr &value) {
          Expr leftOut = equal(at.read(layout->getScores(patch, 0)), -INFINITY);
          Expr term = select(leftOut, 0.0, at.read(weights) * value);
          at.update(state.weighted,
                    [&](const Expr &sum) { return sum + term; });
        });
      });
}

Expr BlockAccumulator::roundNeeded(const PartialState &state) {
  Expr needed = Quick;
  if (fill.mayCount()) {
    Expr fillCounts = state.anyRow(
        [&](Point &at) { return fill.counts(at.read(state.max)); });
    needed = select(fillCounts, WithFills, needed);
  }
  if (mayNeedCare())
    needed = select(state.hasSumThatIsNotFinite(), Careful, needed);
  return needed;
}

} // namespace

void accumulateBlock(Task &task, const Sweep &sweep,
                     kernel::AccumulateOp consumer, const Strip &block,
                     const Expr &blockRows, const Strip &range,
                     const Tile &memory, const Expr &siblingFloats,
                     const Expr &finishes) {
  BlockAccumulator(task, sweep, consumer, block, blockRows, memory,
                   siblingFloats, finishes)
      .run(range);
}

} // namespace attn::cpu
