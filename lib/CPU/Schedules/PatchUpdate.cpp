#include "CPU/Schedules/PatchUpdate.h"

#include "CPU/Panels/Diagonals.h"

using namespace mlir;

namespace attn::cpu {

using tile::Reduction;

/// Whether it reduces each row's terms to one number.
static bool isOfRow(const Reduction *sum) {
  return !sum->values && !sum->isTransposed;
}

Tile PatchUpdate::allocateRowTile() const {
  return task.registers(b.getF32Type(), sweep.tiles.panel)
      .along(Role::Row, 1, patch.panel.begin);
}

void PatchUpdate::run(const Expr &isFull,
                      function_ref<Expr(const Reduction &)> areFinite) {
  staged = layout.produce(patch);
  for (const tile::Step &step : program.steps)
    runStep(step, isFull);

  for (const Reduction &sum : program.reductions) {
    const Tile *rescale = sum.rescale ? &staged.at(sum.rescale) : nullptr;
    if (sum.values) {
      b.ifThen(
          areFinite(sum),
          [&] { layout.addProducts(patch, sum, getState(sum), rescale); },
          [&] { addCarefully(sum, rescale); });
    } else if (sum.isTransposed) {
      // Idle lanes must not reach a sum across the lanes.
      task.generic({{patch.columns, patch.panel}, Role::Row, sweep.tiles.panel},
                   staged, [&](Point &at) {
                     Expr term = at[sum.term];
                     at.update(getState(sum), [&](const Expr &before) {
                       return combine(sum.kind, before, term);
                     });
                   });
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
      // Adding zero keeps LLVM from making a slow masked store.
      if (isFull == false &&
          program.getIfFull(stage) != stage.getDefiningOp()->getOperand(0))
        at.assume(stage, at[stage] + 0.0);
      at.write(layout.getHome(patch, stage), at[stage]);
    }
    for (const Reduction *sum : sums) {
      Expr term = at[sum->term];
      at.update(running.at(sum->after), [&](const Expr &before) {
        return combine(sum->kind, term, before);
      });
    }
  });
  if (isFull)
    for (const Scatter &target : shared.scatters)
      scatter(target, *isFull);
}

void PatchUpdate::updateRows(const tile::Step &step, const Staged &running) {
  Staged found;
  for (Value value : step.rowValues)
    found[value] = allocateRowTile();
  task.generic(states.getLoops(), staged, [&](Point &at) {
    for (const Reduction *sum :
         llvm::make_filter_range(step.reductions, isOfRow))
      at.update(states[*sum], [&](const Expr &before) {
        Expr term = at.read(running.at(sum->after));
        Expr after = combine(sum->kind, term, at.rescale(*sum, before));
        at.assume(sum->before, before);
        at.assume(sum->after, after);
        return after;
      });
    for (Value value : step.rowValues)
      at.write(found[value], at[value]);
  });
  staged.insert_range(found);
}

void PatchUpdate::scatter(const Scatter &target, bool isFull) {
  Tile terms = layout.getHome(patch, target.op.getValue());
  auto add = [&](Point &at, const Tile &from) {
    Expr term = at.read(from);
    target.add(at, shared.copy, term, isFull | !equal(term, 0.0));
  };
  const kernel::Axes &axes = sweep.axes;
  ValueRange indices = target.op.getIndices();
  if (llvm::all_of(indices,
                   [&](Value x) { return followsDiagonals(axes, x); })) {
    Diagonals::forEachIn(task, sweep, patch, [&](const Diagonals &diagonals) {
      diagonals.sumFrom(terms);
      diagonals.forEach(add);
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
    Expr term = select(equal(at.read(counts), 0.0), 0.0, product);
    at.update(sums, [&](const Expr &before) { return before + term; });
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

} // namespace attn::cpu
