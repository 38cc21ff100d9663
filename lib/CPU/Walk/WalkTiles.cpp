#include "CPU/Emit/States.h"
#include "CPU/Passes.h"

using namespace mlir;

namespace attn::cpu {

#define GEN_PASS_DEF_WALKTILES
#include "CPU/Passes.h.inc"

using Visit = function_ref<void(const Strip &columns, const Expr &isFull)>;

/// Emits a `cpu.for_live`. `test` must emit one `cpu.classify`.
static void forEachLive(Emitter &b, const Strip &range, int64_t step,
                        bool isJoined, function_ref<void(const Strip &)> test,
                        Visit body) {
  auto op = b.emit<ForLiveOp>(range.begin, range.count, step, isJoined);
  OpBuilder::InsertionGuard guard(b);
  auto enter = [&](Region &region) {
    Type index = b.getIndexType();
    b.createBlock(&region, {}, {index, index}, {b.getLoc(), b.getLoc()});
    return Strip(*range.group, b(region.getArgument(0)),
                 b(region.getArgument(1)));
  };
  test(enter(op.getTest()));
  Strip columns = enter(op.getRegion());
  body(columns, b(op.getRegion().addArgument(b.getI1Type(), b.getLoc())));
}

/// Reports a live part of a tile, if `--explain` has asked.
static void survey(const Sweep &sweep, const Expr &isFirstVisit,
                   const Strip &rows, const Strip &columns,
                   const Expr &isFull) {
  Emitter &b = sweep.b;
  b.ifThen(sweep.survey ? isFirstVisit : false, [&] {
    kernel::SurveyOp::create(
        b,
        b.values({sweep.survey.value_or(0), sweep.batchPosition + sweep.sibling,
                  rows.begin, rows.count, columns.begin, columns.count,
                  select(isFull, 1, 0)}));
  });
}

static void update(const Sweep &sweep, const Patch &patch, const Expr &isFull,
                   ValueRange areFinite = {}, Value states = {}) {
  sweep.b.emit<UpdateOp>(patch.panel.begin, patch.panel.count,
                         patch.columns.begin, patch.columns.count,
                         patch.tile.begin, patch.tile.count, sweep.sibling,
                         isFull, areFinite, states);
}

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
  BlockWalker(Task &task, const Sweep &sweep);

  void run();

private:
  /// What is remembered of each panel between tiles.
  enum Fact : int64_t {
    IsPrepared,
    NextRound,
    OpenChunk,
    HasEarlier,
    factCount
  };
  Tile fact(const Strip &panel, Fact which) const {
    return panelFacts.advanced(
        (sweep.sibling * sweep.blockRows + panel.begin - block.begin) /
            tiles.panel * factCount +
        which);
  }
  States statesIn(const Tile &where, const Strip &panel) const {
    return States::ofPanel(task, sweep, where, panel);
  }

  void forEachPanel(function_ref<void(const Strip &)> body);
  void classify(const Strip &rows, const Strip &columns, Effort effort) {
    sweep.classify(task, program.predicates, rows, columns, effort,
                   program.needsFills ? round > Quick : false);
  }
  void runRound(function_ref<void(const Strip &, const States &)> end);
  void visitTile(const Strip &tile);
  void visitPatch(const Patch &patch, const Expr &isFull);
  void closeEarlierChunk(const Patch &patch);
  void findBadLines(const Strip &lines);
  Expr areFinite(const Reduction &sum, const Strip &lines);

  Task &task;
  Emitter &b;
  const Sweep &sweep;
  const tile::TileProgram &program;
  const Tiles &tiles;
  const Strip &block;
  bool mayRedo, mayCrossChunks;
  Tile memory, earlierMemory, panelFacts;
  std::vector<std::pair<const Reduction *, BadLines>> badLines;
  Expr round = Quick;
};

BlockWalker::BlockWalker(Task &task, const Sweep &sweep)
    : task(task), b(task.b), sweep(sweep), program(sweep.program),
      tiles(sweep.tiles), block(sweep.block),
      mayRedo(program.needsFills ||
              llvm::any_of(program.reductions, [](auto &x) { return x.redo; })),
      // With lanes along memory, each chunk is always a task of its own.
      mayCrossChunks(tiles.rowLanes && tiles.tasks == 0 &&
                     !(sweep.columns.size <= tiles.chunk).is(true)) {
  memory = States::allocate(task, sweep);
  if (mayCrossChunks)
    earlierMemory = States::allocate(task, sweep);
  Expr panels = sweep.blockRows * sweep.mostSiblings / tiles.panel;
  panelFacts = task.scratch(b.getIndexType(), panels * factCount);
  for (const Reduction &sum : program.reductions)
    if (sum.where)
      badLines.emplace_back(&sum, BadLines{{b, 0}, {b, 0}});
}

/// Those of the current sibling that take part in the current round.
void BlockWalker::forEachPanel(function_ref<void(const Strip &)> body) {
  forEachPart(b, block, tiles.panel, [&](const Strip &panel) {
    b.ifThen(mayRedo ? equal(fact(panel, NextRound).load(b), round) : true,
             [&] { body(panel); });
  });
}

void BlockWalker::run() {
  sweep.forEachSibling(task, [&] {
    forEachPart(b, block, tiles.panel, [&](const Strip &panel) {
      fact(panel, IsPrepared).store(b, 0);
      fact(panel, NextRound).store(b, Quick);
    });
  });
  if (!mayRedo)
    return runRound(
        [](const Strip &, const States &states) { states.finish(); });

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
                runRound(finishOrRedo);
              });
}

void BlockWalker::runRound(
    function_ref<void(const Strip &, const States &)> end) {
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
  forEachLive(
      b, sweep.range, tiles.columns, /*isJoined=*/false,
      [&](const Strip &columns) { classify(block, columns, Effort::Lines); },
      [&](const Strip &tile, const Expr &) {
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
  Variable prepared(b, false);
  auto visit = [&](const Patch &patch, const Expr &isFull) {
    b.ifThen(!prepared.get(), [&] {
      b.emit<PrepareTileOp>(tile.begin, tile.count, sweep.sibling,
                            /*full=*/Expr(true));
      findBadLines(tile);
      prepared.set(true);
    });
    visitPatch(patch, isFull);
  };
  auto forEachLivePart = [&](const Strip &rows, Visit body) {
    if (program.predicates.getAll().empty())
      return body(tile, true);
    forEachLive(
        b, tile, tiles.trim, /*isJoined=*/true,
        [&](const Strip &some) { classify(rows, some, Effort::Area); }, body);
  };

  // A predicate that is the same for all rows is classified once.
  const kernel::AxisInfo &axes = sweep.axes;
  if (tiles.rowLanes &&
      !(axes.of(program.predicates.getAll()) & axes.of(Role::Row))) {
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

void BlockWalker::visitPatch(const Patch &patch, const Expr &isFull) {
  const Strip &panel = patch.panel;
  survey(sweep, equal(round, Quick), panel, patch.columns, isFull);
  if (mayCrossChunks)
    closeEarlierChunk(patch);
  // Rows are read when they are first needed, which gives the panel before time
  // to prefetch them.
  b.ifThen(tiles.rowLanes ? equal(fact(panel, IsPrepared).load(b), 0) : false,
           [&] {
             fact(panel, IsPrepared).store(b, 1);
             b.emit<PreparePanelOp>(panel.begin, panel.count, sweep.sibling);
           });
  SmallVector<Value> areFinite;
  for (const auto &[sum, bad] : badLines) {
    const Strip &lines = sum->isTransposed ? panel : patch.columns;
    Expr isBefore = lines.end() <= bad.begin.get();
    areFinite.push_back((isBefore | (lines.begin >= bad.end.get())).getValue());
  }
  update(sweep, patch, isFull, areFinite, memory.getBuffer());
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
    b.ifThen(sum->redo ? round >= Careful : true, [&] {
      Outlined apart(b);
      Variable size(b, lines.count), isSettled(b, false);
      b.whileLoop([&] { return !isSettled.get(); },
                  [&] {
                    Expr step = size.get();
                    bad.begin.set(lines.end());
                    bad.end.set(0);
                    forEachPart(b, lines, step, [&](const Strip &some) {
                      b.ifThen(!areFinite(*sum, some), [&] {
                        bad.begin.set(min(bad.begin.get(), some.begin));
                        bad.end.set(some.end());
                      });
                    });
                    isSettled.set(equal(bad.end.get(), 0) | (step <= few));
                    size.set(few);
                  });
    });
  }
}

Expr BlockWalker::areFinite(const Reduction &sum, const Strip &lines) {
  // Only an infinity or a NaN survives multiplication by zero.
  Tile residue = task.registers(b.getRealType(), 1);
  residue.store(b, 0);
  Strip outer = lines, inner = sweep.widthOf(sum);
  if (sweep.liesAlong(sum.values, *outer.group, *inner.group))
    std::swap(outer, inner);
  forEachRun(b, outer, [&](const Strip &run) {
    task.genericInRuns(
        {{run, inner},
         inner.getRole(),
         tiles.lanesAlong(*inner.group, sum.redo ? 1 : 4)},
        [&](Point &at) { at.add(residue, at[sum.values] * 0.0); });
  });
  return equal(residue.load(b), 0.0);
}

} // namespace

static void mergeParts(Task &task, Sweep &sweep) {
  Emitter &b = task.b;
  // The parts' states lie along their width.
  sweep.tiles.rowLanes = 0;
  States states =
      States::ofPanel(task, sweep, States::allocate(task, sweep), sweep.block);
  states.clear();
  b.forRange(0, sweep.parts.size, 1, [&](const Expr &part) {
    b.ifThen(sweep.mayBeLive(task, sweep.block, sweep.getChunk(part)), [&] {
      states.merge([&](Point &at, const tile::Reduction &sum) {
        at.bind(sweep.parts, part);
        return at[sum.term];
      });
    });
  });
  states.finish();
}

/// Most tiles are proved safe and never visited.
static void walkChecks(Task &task, const Sweep &sweep) {
  forEachLive(
      task.b, sweep.range, sweep.tiles.columns, /*isJoined=*/false,
      [&](const Strip &columns) {
        sweep.classify(task, sweep.program.predicates, sweep.block, columns,
                       Effort::Lines);
      },
      [&](const Strip &tile, const Expr &) {
        // Intervals prove little of subscripts that are loaded for each score.
        const kernel::AxisInfo &axes = sweep.axes;
        bool isDense = llvm::any_of(axes.getOps<kernel::LoadOp>(),
                                    [&](Value x) { return axes.isMatrix(x); });
        int64_t lanes = isDense ? sweep.tiles.lanes : 4;
        forEachRun(task.b, sweep.block, [&](const Strip &rows) {
          task.genericInRuns({{rows, tile}, Role::Column, lanes},
                             [&](Point &at) { at.performEffects(); });
        });
      });
}

/// What has no guard is all stored, though some of it needs no products.
static void walkStores(Task &task, const Sweep &sweep) {
  forEachPart(task.b, sweep.range, sweep.tiles.columns, [&](const Strip &tile) {
    Liveness live{true, true};
    if (Value needed = sweep.program.needsProducts)
      live =
          sweep.classify(task, {{needed}, {}}, sweep.block, tile, Effort::Area);
    task.b.ifThen(live.any, [&] {
      survey(sweep, true, sweep.block, tile, live.all);
      task.b.emit<PrepareTileOp>(tile.begin, tile.count, sweep.sibling,
                                 live.all);
    });
    auto store = [&](const Strip &rows, const Expr &) {
      update(sweep, {rows, tile, tile}, /*isFull=*/false);
    };
    if (sweep.program.predicates.live.empty())
      return store(sweep.block, true);
    forEachLive(
        task.b, sweep.block, sweep.tiles.panel, /*isJoined=*/true,
        [&](const Strip &rows) {
          sweep.classify(task, sweep.program.predicates, rows, tile,
                         Effort::Area);
        },
        store);
  });
}

namespace {

struct WalkTilesPass : impl::WalkTilesBase<WalkTilesPass> {
  void runOnOperation() override {
    forEachBlock(getOperation(), /*isScheduled=*/false,
                 [](Task &task, Sweep &sweep) {
                   // A schedule is never empty, even if there turns out to be
                   // no work.
                   task.b.value(0);
                   if (!sweep.program.walk)
                     mergeParts(task, sweep);
                   else if (sweep.hasSums())
                     BlockWalker(task, sweep).run();
                   else if (!sweep.hasUpdates())
                     walkChecks(task, sweep);
                   else
                     walkStores(task, sweep);
                 });
  }
};

} // namespace

} // namespace attn::cpu
