#include "CPU/Schedules/BlockWalker.h"

#include <map>

using namespace mlir;

namespace attn::cpu {
namespace {

using tile::Reduction;

/// Each panel starts with the quickest round that the program allows, and goes
/// through a later one only if its results call for it.
enum Round : int64_t {
  /// Skips tiles that hold nothing but a very low fill.
  Quick,
  /// Visits them too: some row had no score far enough above the fill.
  WithFills,
  /// Also looks for values that are not finite, and keeps them out of the sums.
  Careful,
};

/// The rows or columns whose values may not be finite, from first to last.
struct BadLines {
  Variable begin, end;
};

class BlockWalker {
public:
  BlockWalker(Task &task, const Sweep &sweep, const Strip &block,
              const Expr &blockRows, const SharedSums &shared);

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
  States statesIn(const Tile &where, const Strip &panel) const {
    return States::ofPanel(
        task, sweep, where.advanced(sweep.siblings.getCurrent() * blockFloats),
        block.begin, panel);
  }

  void forEachPanel(function_ref<void(const Strip &)> body);
  Liveness classify(const Strip &rows, const Strip &columns, Effort effort) {
    return sweep.classify(task, program.predicates, rows, columns, effort,
                          program.needsFills ? round > Quick : false);
  }
  void runRound(const Strip &range,
                function_ref<void(const Strip &, const States &)> end);
  void visitTile(const Strip &tile);
  void closeEarlierChunk(const Patch &patch);
  void findBadLines(const Strip &lines);
  Expr areFinite(const Reduction &sum, const Strip &lines);

  Task &task;
  Emitter &b;
  const Sweep &sweep;
  const tile::TileProgram &program;
  const Tiles &tiles;
  Strip block;
  Expr blockRows, blockFloats;
  const SharedSums &shared;
  std::unique_ptr<Layout> layout;
  bool mayRedo, mayCrossChunks;
  Tile memory, earlierMemory, panelFacts;
  std::map<const Reduction *, BadLines> badLines;
  Expr round = Quick;
};

BlockWalker::BlockWalker(Task &task, const Sweep &sweep, const Strip &block,
                         const Expr &blockRows, const SharedSums &shared)
    : task(task), b(task.b), sweep(sweep), program(sweep.program),
      tiles(sweep.tiles), block(block), blockRows(blockRows),
      blockFloats(
          roundUp(blockRows * States::floatsPerRow(sweep), tiles.lanes)),
      shared(shared),
      layout((tiles.rowLanes ? createRowLanes : createColumnLanes)(
          task, sweep, block, blockRows)),
      mayRedo(program.needsFills ||
              llvm::any_of(program.reductions, [](auto &x) { return x.redo; })),
      // With lanes along memory, each chunk is always a task of its own.
      mayCrossChunks(tiles.rowLanes && tiles.tasks == 0 &&
                     !(sweep.columns.size <= tiles.chunk).is(true)) {
  const Expr &siblings = sweep.siblings.getMost();
  memory = task.scratch(b.getF32Type(), blockFloats * siblings);
  if (mayCrossChunks)
    earlierMemory = task.scratch(b.getF32Type(), blockFloats);
  panelFacts = task.scratch(b.getIndexType(),
                            blockRows * siblings / tiles.panel * factCount);
  for (const Reduction &sum : program.reductions)
    if (sum.where)
      badLines.emplace(&sum, BadLines{{b, 0}, {b, 0}});
}

/// Those of the current sibling that take part in the current round.
void BlockWalker::forEachPanel(function_ref<void(const Strip &)> body) {
  forEachPart(b, block, tiles.panel, [&](const Strip &panel, Expr) {
    b.ifThen(mayRedo ? equal(fact(panel, NextRound).load(b), round) : true,
             [&] { body(panel); });
  });
}

void BlockWalker::run(const Strip &range) {
  if (!mayRedo)
    return runRound(
        range, [](const Strip &, const States &states) { states.finish(); });

  sweep.forEachSibling(task, [&] {
    forEachPart(b, block, tiles.panel, [&](const Strip &panel, Expr) {
      fact(panel, NextRound).store(b, Quick);
    });
  });
  Variable nextRound(b, Quick), lastRound(b, Quick);
  auto finishOrRedo = [&](const Strip &panel, const States &states) {
    Expr needed = select(states.needFills(), WithFills, Quick);
    needed = select(states.areSpoilt(), Careful, needed);
    b.ifThen(
        needed > round,
        [&] {
          fact(panel, NextRound).store(b, needed);
          lastRound.set(max(lastRound.get(), needed));
        },
        [&] { states.finish(); });
  };
  b.whileLoop([&] { return nextRound.get() <= lastRound.get(); },
              [&] {
                round = nextRound.get();
                nextRound.set(round + 1);
                runRound(range, finishOrRedo);
              });
}

void BlockWalker::runRound(
    const Strip &range, function_ref<void(const Strip &, const States &)> end) {
  auto forAllPanels = [&](function_ref<void(const Strip &)> body) {
    sweep.forEachSibling(task, [&] { forEachPanel(body); });
  };
  forAllPanels([&](const Strip &panel) {
    statesIn(memory, panel).clear();
    if (mayCrossChunks) {
      fact(panel, OpenChunk).store(b, -1);
      fact(panel, HasEarlier).store(b, 0);
    }
  });
  findBadLines(block);
  sweep.forEachLiveTile(
      range,
      [&](const Strip &columns) {
        return classify(block, columns, Effort::Lines).any;
      },
      [&](const Strip &tile) {
        sweep.forEachSibling(task, [&] { visitTile(tile); });
      });
  forAllPanels([&](const Strip &panel) {
    States states = statesIn(memory, panel);
    if (mayCrossChunks)
      b.ifThen(fact(panel, HasEarlier).load(b) > 0,
               [&] { states.merge(statesIn(earlierMemory, panel)); });
    end(panel, states);
  });
}

void BlockWalker::visitTile(const Strip &tile) {
  Variable prepared(b, false, b.getI1Type());
  auto visit = [&](const Patch &patch, const Expr &isFull) {
    b.ifThen(!prepared.get(), [&] {
      layout->prepareTile(tile, sweep.endsWith(task, block, tile));
      findBadLines(tile);
      prepared.set(true);
    });
    sweep.survey(equal(round, Quick), patch.panel, patch.columns, isFull);
    if (mayCrossChunks)
      closeEarlierChunk(patch);
    States states = statesIn(memory, patch.panel);
    PatchUpdate(task, sweep, *layout, patch, states, shared)
        .run(isFull, [&](const Reduction &sum) -> Expr {
          if (!sum.where)
            return true;
          const Strip &lines = sum.isTransposed ? patch.panel : patch.columns;
          const BadLines &bad = badLines.at(&sum);
          Expr isBefore = lines.end() <= bad.begin.get();
          return isBefore | (lines.begin >= bad.end.get());
        });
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
  if (tiles.rowLanes &&
      !sweep.varies(program.predicates.getAll(), sweep.rows)) {
    forEachLivePart(block, [&](const Strip &columns, const Expr &isFull) {
      forEachPanel(
          [&](const Strip &panel) { visit({panel, tile, columns}, isFull); });
    });
    return;
  }
  forEachPanel([&](const Strip &panel) {
    forEachLivePart(panel, [&](const Strip &columns, const Expr &isFull) {
      visit({panel, tile, columns}, isFull);
    });
  });
}

/// On entering a new chunk of columns, moves the running states aside.
void BlockWalker::closeEarlierChunk(const Patch &patch) {
  const Strip &panel = patch.panel;
  Expr chunk = patch.tile.begin / tiles.chunk;
  Expr open = fact(panel, OpenChunk).load(b);
  b.ifThen((open >= 0) & (open < chunk), [&] {
    States states = statesIn(memory, panel);
    States earlier = statesIn(earlierMemory, panel);
    b.ifThen(equal(fact(panel, HasEarlier).load(b), 0),
             [&] { earlier.clear(); });
    fact(panel, HasEarlier).store(b, 1);
    earlier.merge(states);
    states.clear();
  });
  fact(panel, OpenChunk).store(b, chunk);
}

/// Checks the values of the sums that run over a block's rows, or over a tile's
/// columns. A sum that can be redone is not checked before it has failed.
void BlockWalker::findBadLines(const Strip &lines) {
  // A second look, at a few lines at a time, finds where the bad ones are.
  constexpr int64_t few = 2;
  for (auto &[sum, bad] : badLines) {
    if (sum->getKeptRole() == lines.getRole())
      continue;
    bad.end.set(0);
    Variable size(b, lines.count);
    Variable isSettled(b, sum->redo ? round < Careful : false, b.getI1Type());
    b.whileLoop([&] { return !isSettled.get(); },
                [&] {
                  Expr step = size.get();
                  bad.begin.set(lines.end());
                  bad.end.set(0);
                  forEachPart(b, lines, step, [&](const Strip &some, Expr) {
                    b.ifThen(!areFinite(*sum, some), [&] {
                      bad.begin.set(min(bad.begin.get(), some.begin));
                      bad.end.set(some.end());
                    });
                  });
                  isSettled.set(equal(bad.end.get(), 0) | (step <= few));
                  size.set(few);
                });
  }
}

Expr BlockWalker::areFinite(const Reduction &sum, const Strip &lines) {
  // Only an infinity or a NaN survives multiplication by zero.
  Tile residue = task.registers(b.getF32Type(), 1);
  residue.store(b, 0);
  Strip outer = lines, inner = sweep.widthOf(sum);
  if (sweep.liesAlong(sum.values, *outer.group, *inner.group))
    std::swap(outer, inner);
  forEachRun(b, outer, [&](const Strip &run) {
    task.genericInRuns(
        {{run, inner},
         inner.getRole(),
         tiles.lanesAlong(*inner.group, sum.redo ? 1 : 4)},
        Staged(), [&](Point &at) {
          Expr term = at[sum.values] * 0.0;
          at.update(residue, [&](const Expr &before) { return before + term; });
        });
  });
  return equal(residue.load(b), 0.0);
}

} // namespace

void walkBlock(Task &task, const Sweep &sweep, const Strip &block,
               const Expr &blockRows, const Strip &range,
               const SharedSums &shared) {
  BlockWalker(task, sweep, block, blockRows, shared).run(range);
}

} // namespace attn::cpu
