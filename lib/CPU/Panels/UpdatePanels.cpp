#include "CPU/Emit/Diagonals.h"
#include "CPU/Emit/States.h"
#include "CPU/Panels/Layout.h"
#include "CPU/Passes.h"
#include "CPU/Products/Producer.h"
#include <deque>

using namespace mlir;

namespace attn::cpu {

#define GEN_PASS_DEF_UPDATEPANELS
#include "CPU/Passes.h.inc"

using tile::Reduction;

namespace {

/// Runs the `update` of a walk on one patch, a step at a time.
class PatchUpdate {
public:
  PatchUpdate(Task &task, const Sweep &sweep, Layout &layout,
              const Patch &patch, const Tile &memory)
      : task(task), b(task.b), sweep(sweep), program(sweep.program),
        layout(layout), patch(patch),
        states(States::ofPanel(task, sweep, memory, patch.panel)),
        columnStates(States::ofColumns(task, sweep, sweep.columnStates,
                                       sweep.columns)) {}

  /// The arguments are those of `cpu.update`.
  void run(const Expr &isFull, ValueRange areFinite);

private:
  Tile allocateRowTile() const;
  const Tile &getState(const tile::Reduction &sum) const {
    return sum.isTransposed ? columnStates[sum] : states[sum];
  }
  void runStep(const tile::Step &step, const Expr &isFull);
  void evaluateScores(const tile::Step &step, const Staged &running,
                      std::optional<bool> isFull);
  void updateRows(const tile::Step &step, const Staged &running);
  void scatter(kernel::ScatterAddOp op, bool isFull);
  void addCarefully(const tile::Reduction &sum, const Tile *rescale);

  Task &task;
  Emitter &b;
  const Sweep &sweep;
  const tile::TileProgram &program;
  Layout &layout;
  const Patch &patch;
  States states, columnStates;
  /// All that is known of the patch so far.
  Staged staged;
};

} // namespace

/// Whether it reduces each row's terms to one number.
static bool isOfRow(const Reduction *sum) {
  return !sum->values && !sum->isTransposed;
}

Tile PatchUpdate::allocateRowTile() const {
  return task.registers(b.getRealType(), sweep.tiles.panel)
      .along(Role::Row, 1, patch.panel.begin);
}

void PatchUpdate::run(const Expr &isFull, ValueRange areFinite) {
  staged = layout.produce(patch);
  for (const tile::Step &step : program.steps)
    runStep(step, isFull);

  for (const Reduction &sum : program.reductions) {
    const Tile *rescale = sum.rescale ? &staged.at(sum.rescale) : nullptr;
    if (sum.values) {
      Expr isFinite = sum.where ? b(areFinite.front()) : true;
      areFinite = areFinite.drop_front(sum.where ? 1 : 0);
      b.ifThen(
          isFinite,
          [&] { layout.addProducts(patch, sum, getState(sum), rescale); },
          [&] { addCarefully(sum, rescale); });
    } else if (sum.isTransposed) {
      // Idle lanes must not reach a sum across the lanes.
      task.generic(
          {{patch.columns, patch.panel}, Role::Row, sweep.tiles.panel}, staged,
          [&](Point &at) { at.reduce(sum.kind, getState(sum), at[sum.term]); });
    }
  }
}

/// A patch's terms are reduced apart from the state, which bounds rounding
/// error.
void PatchUpdate::runStep(const tile::Step &step, const Expr &isFull) {
  bool isFirst = &step == &program.steps.front();
  layout.stage(patch, step.inputs,
               isFirst ? program.predicates.getAll() : SmallVector<Value>(),
               staged);
  std::optional<Tile> largest =
      isFirst ? layout.getLargest(patch) : std::nullopt;
  Staged running;
  for (const Reduction *sum : llvm::make_filter_range(step.reductions, isOfRow))
    running[sum->after] = largest ? *largest : allocateRowTile();

  auto evaluateMixed = [&] { evaluateScores(step, running, false); };
  if (!isFirst) {
    evaluateScores(step, running, std::nullopt);
  } else if (largest) {
    const Tiles &tiles = sweep.tiles;
    const Expr &count = patch.columns.count;
    Expr excess = select(patch.panel.count > tiles.tail, count % tiles.group,
                         count % tiles.widestGroup());
    b.ifThen((!isFull) | (excess > 0), evaluateMixed);
  } else {
    b.ifThen(
        isFull, [&] { evaluateScores(step, running, true); }, evaluateMixed);
  }
  for (Value stage : step.stages)
    staged[stage] = layout.getHome(patch, stage);
  if (!running.empty())
    updateRows(step, running);
}

/// Only the first step has predicates, and so is told whether the patch is
/// full.
void PatchUpdate::evaluateScores(const tile::Step &step, const Staged &running,
                                 std::optional<bool> isFull) {
  auto sums = llvm::filter_to_vector(step.reductions, isOfRow);
  for (const Reduction *sum : sums)
    task.fill(states.getLoops(), running.at(sum->after), sum->identity);
  Staged known = staged;
  if (isFull == false)
    layout.stage(patch, program.predicates.getAll(), {}, known);
  bool isShort = isFull == true && llvm::all_of(step.inputs, [&](Value input) {
                   return known.contains(program.getIfFull(input));
                 });
  layout.forEachScore(patch, known, isShort, [&](Point &at) {
    if (isFull == true)
      at.assumeFull(program.predicates);
    for (Value stage : step.stages) {
      Value element = isFull == true ? program.getIfFull(stage)
                                     : stage.getDefiningOp()->getOperand(0);
      // Adding zero keeps LLVM from making a slow masked store.
      if (isFull.has_value() && element.getDefiningOp<arith::SelectOp>())
        at.assume(stage, at[stage] + 0.0);
      at.write(layout.getHome(patch, stage), at[stage]);
    }
    for (const Reduction *sum : sums)
      at.reduce(sum->kind, running.at(sum->after), at[sum->term]);
  });
  if (isFull)
    for (kernel::ScatterAddOp op : sweep.axes.getOps<kernel::ScatterAddOp>())
      scatter(op, *isFull);
}

void PatchUpdate::updateRows(const tile::Step &step, const Staged &running) {
  Staged found;
  for (Value value : step.rowValues)
    found[value] = allocateRowTile();
  task.generic(states.getLoops(), staged, [&](Point &at) {
    for (const Reduction *sum :
         llvm::make_filter_range(step.reductions, isOfRow))
      at.update(states[*sum], [&](const Expr &before) {
        return at.advance(*sum, before, at.read(running.at(sum->after)));
      });
    for (Value value : step.rowValues)
      at.write(found[value], at[value]);
  });
  staged.insert_range(found);
}

void PatchUpdate::scatter(kernel::ScatterAddOp op, bool isFull) {
  Tile terms = layout.getHome(patch, op.getValue());
  auto add = [&](Point &at, const Tile &from) {
    Expr term = at.read(from);
    auto place = llvm::map_to_vector(op.getIndices(),
                                     [&](Value x) { return at[x].getValue(); });
    kernel::ScatterAddOp::create(b, term.getValue(), op.getMemref(), place,
                                 isFull ? Value()
                                        : (!equal(term, 0.0)).getValue());
  };
  const kernel::AxisInfo &axes = sweep.axes;
  ValueRange indices = op.getIndices();
  if (llvm::all_of(indices,
                   [&](Value x) { return followsDiagonals(axes, x); })) {
    Diagonals::forEachIn(task, sweep, patch, [&](const Diagonals &diagonals) {
      diagonals.sumFrom(terms);
      diagonals.forEach(add);
    });
    return;
  }
  // With a clamped index, neighbouring columns mostly add to one element.
  if (sweep.tiles.rowLanes && !indices.empty() && isClamped(indices.back()) &&
      axes.varies(indices.back(), Role::Column) &&
      !(axes.of(indices.drop_back()) & axes.of(Role::Column)) &&
      !axes.uses<tile::ContractOp>(indices)) {
    const Strip &tile = patch.tile;
    Expr stride = paddedStride(sweep.tiles.columns);
    Tile byRow =
        task.scratch(terms.getElementType(), stride * sweep.tiles.panel)
            .along(Role::Row, stride, patch.panel.begin)
            .along(Role::Column, 1, tile.begin);
    task.transpose(sweep.tiles.lanes,
                   tile.withCount(patch.columns.end() - tile.begin),
                   patch.panel, terms, byRow);
    forEachRun(b, patch.panel, [&](const Strip &rows) {
      task.genericInRuns(
          {{rows, patch.columns}, Role::Column, sweep.tiles.lanes},
          [&](Point &at) { add(at, byRow); });
    });
    return;
  }
  // Staged indices would hide that consecutive rows have consecutive targets.
  bool isEven = !sweep.rows.axes.empty() &&
                !axes.uses<tile::ContractOp>(indices) &&
                llvm::all_of(indices, [&](Value index) {
                  return axes.stepAlong(index, sweep.rows.axes.back());
                });
  forEachRun(b, patch.columns, [&](const Strip &columns) {
    task.genericInRuns({{patch.panel, columns}, Role::Row, sweep.tiles.lanes},
                       isEven ? Staged() : staged,
                       [&](Point &at) { add(at, terms); });
  });
}

/// Selects each product, so that 0 * NaN cannot spoil a sum.
void PatchUpdate::addCarefully(const Reduction &sum, const Tile *rescale) {
  Outlined seldomRun(task.b);
  const Tile &sums = getState(sum);
  if (rescale)
    task.generic(states.getLoops(&sum), [&](Point &at) {
      at.update(sums,
                [&](const Expr &before) { return before * at.read(*rescale); });
    });
  Tile counts = layout.getHome(patch, sum.where);
  task.generic({{patch.columns, patch.panel}, Role::Row, 1}, staged,
               [&](Point &at) { at.write(counts, at[sum.where]); });

  const Tiles &tiles = sweep.tiles;
  const AxisGroup &width = sweep.widthOf(sum);
  auto add = [&](Point &at) {
    Expr product = at[sum.term] * at[sum.values];
    at.add(sums, select(equal(at.read(counts), 0.0), 0.0, product));
  };
  Staged weights{{sum.term, staged.at(sum.term)}};
  if (tiles.rowLanes && !sum.isTransposed)
    return task.generic(
        {{width, patch.panel.withCount(tiles.panel), patch.columns},
         Role::Row,
         tiles.panel},
        weights, add);
  Loops loops{{patch.panel, width, patch.columns},
              Role::Width,
              tiles.lanesAlong(width)};
  if (sum.isTransposed)
    std::swap(loops.strips.front(), loops.strips.back());
  task.genericInRuns(loops, weights, add);
}

static Patch getPatch(const Sweep &sweep, UpdateOp op) {
  return {
      sweep.getStrip(sweep.rows, op.getFirstRow(), op.getRows()),
      sweep.getStrip(sweep.columns, op.getFirstOfTile(), op.getColumnsOfTile()),
      sweep.getStrip(sweep.columns, op.getFirstColumn(), op.getColumns())};
}

static void expandSums(Task &task, const Sweep &sweep) {
  std::unique_ptr<Layout> layout =
      (sweep.tiles.rowLanes ? createRowLanes : createColumnLanes)(task, sweep);
  sweep.forEachStep<PrepareTileOp>(
      task, [&](PrepareTileOp op) { layout->prepareTile(sweep.getStrip(op)); });
  sweep.forEachStep<PreparePanelOp>(task, [&](PreparePanelOp op) {
    layout->preparePanel(sweep.getStrip(op));
  });
  sweep.forEachStep<UpdateOp>(task, [&](UpdateOp op) {
    Patch patch = getPatch(sweep, op);
    PatchUpdate(task, sweep, *layout, patch, Tile(op.getStates()))
        .run(task.b(op.getFull()), op.getFinite());
  });
}

/// For a sweep that stores its matrix, such as a projection. Fusion gives the
/// rows the result's innermost axis, so lanes follow the result's memory.
static void expandStores(Task &task, const Sweep &sweep) {
  Emitter &b = task.b;
  std::deque<Producer> producers;
  for (const Sweep::Dot &dot : sweep.dots)
    producers.emplace_back(task, sweep, dot, /*wholeBlock=*/true);
  sweep.forEachStep<PrepareTileOp>(task, [&](PrepareTileOp op) {
    Strip tile = sweep.getStrip(op);
    auto isNeeded = [&](const Strip &panel) {
      Variable any(b, true);
      b.ifThen(!b(op.getFull()), [&] {
        any.set(sweep
                    .classify(task, {{sweep.program.needsProducts}, {}}, panel,
                              tile, Effort::Area)
                    .any);
      });
      return any.get();
    };
    for (Producer &producer : producers)
      producer.prepare(tile, isNeeded);
  });
  sweep.forEachStep<UpdateOp>(task, [&](UpdateOp op) {
    Patch patch = getPatch(sweep, op);
    Staged products;
    for (auto [dot, producer] : llvm::zip(sweep.dots, producers))
      products[dot.product] = producer.getProducts(patch.panel, patch.tile);
    forEachRun(b, patch.columns, [&](const Strip &run) {
      task.genericInRuns(
          {{run, patch.panel}, Role::Row, sweep.tiles.lanesAlong(sweep.rows)},
          products, [&](Point &at) { at.performEffects(); });
    });
  });
}

namespace {

struct UpdatePanelsPass : impl::UpdatePanelsBase<UpdatePanelsPass> {
  void runOnOperation() override {
    forEachBlock(getOperation(), /*isScheduled=*/true,
                 [](Task &task, Sweep &sweep) {
                   if (sweep.hasUpdates())
                     (sweep.hasSums() ? expandSums : expandStores)(task, sweep);
                 });
    IRRewriter rewriter(&getContext());
    getOperation().walk([&](Operation *op) {
      if (auto block = dyn_cast<BlockOp>(op)) {
        Block &schedule = block.getSchedule().front();
        if (schedule.empty()) {
          op->emitOpError("has no schedule; run attn-cpu-walk-tiles first");
          return signalPassFailure();
        }
        rewriter.inlineBlockBefore(&schedule, op);
      }
      if (isa<BlockOp, PrepareTileOp, PreparePanelOp, UpdateOp, QueueOp>(op))
        op->erase();
    });
  }
};

} // namespace

} // namespace attn::cpu
