#include "CPU/Panels/PanelScores.h"

#include "CPU/Panels/StagedMatrices.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace attn::cpu {

PanelScores::PanelScores(Task &task, const Sweep &sweep, const Strip &block,
                         const Expr &blockRows)
    : task(task), sweep(sweep), tiles(sweep.tiles), block(block),
      columnStreams(Streams::ofColumns(sweep)),
      rowStreams(Streams::ofRows(sweep)),
      prefetches(task, sweep, columnStreams, rowStreams),
      started(task.scratch(task.b.getIndexType(), blockRows / tiles.panel)),
      rowValues(hoist(sweep.rows, blockRows)),
      columnValues(hoist(sweep.columns, tiles.columns)) {
  if (Value fits = sweep.narrow.getFits()) {
    Strip columns(sweep.columns, 0, max(sweep.columns.size, 1));
    isNarrow =
        sweep.classify(task, {{fits}, {}}, block, columns, Effort::Indices).all;
  }
  for (const Sweep::Dot &dot : sweep.dots)
    producers.emplace_back(task, sweep, dot, block, blockRows,
                           /*wholeBlock=*/false, prefetches);
  forEachPart(task.b, block, tiles.panel, [&](const Strip &, Expr number) {
    started.advanced(number).store(task.b, 0);
  });
  const tile::Step &first = sweep.program.steps.front();
  if (mayOverwrite(0) && first.stages.size() == 1 &&
      first.reductions.size() == 1 &&
      first.reductions[0]->kind == arith::AtomicRMWKind::maxnumf &&
      first.reductions[0]->isPivot &&
      sweep.program.getIfFull(first.reductions[0]->term) ==
          sweep.dots[0].product)
    largest = task.scratch(task.b.getF32Type(), tiles.panel);
}

/// Rows are read when they are first needed, which gives the panel before time
/// to prefetch them.
void PanelScores::startPanel(const Strip &panel) {
  Tile flag = started.advanced((panel.begin - block.begin) / tiles.panel);
  task.b.ifThen(equal(flag.load(task.b), 0), [&] {
    flag.store(task.b, 1);
    prefetches.setUpper(rowStreams.after(panel, panel.end() >= block.end()));
    for (Producer &producer : producers)
      producer.startPanel(panel);
    rowValues.compute(panel, block.begin);
    rowValues.pad(panel, tiles.panel, block.begin);
  });
}

LineValues PanelScores::hoist(const AxisGroup &group,
                              const Expr &capacity) const {
  SmallVector<Value> roots = sweep.program.getInputs();
  llvm::append_range(roots, llvm::make_second_range(sweep.narrow.getTwins()));
  auto isStaged = [&](Value value) { return isWorthStaging(sweep, value); };
  return {task, group, findLineValues(sweep.axes, group.role, roots, isStaged),
          capacity};
}

void PanelScores::prepareTile(const Strip &tile, const Expr &isLast) {
  prefetches.setLower(columnStreams.after(tile, isLast));
  for (Producer &producer : producers)
    producer.prepare(tile);
  columnValues.compute(tile, tile.begin);
}

std::optional<Tile> PanelScores::getLargest(const Patch &patch) {
  if (!largest.getBuffer())
    return std::nullopt;
  return largest.along(Role::Row, 1, patch.panel.begin);
}

Staged PanelScores::produce(const Patch &patch) {
  startPanel(patch.panel);
  Staged staged;
  for (auto [dot, producer] : llvm::zip(sweep.dots, producers)) {
    producer.produce(patch, staged.empty() ? getLargest(patch) : std::nullopt);
    staged[dot.product] = producer.getProducts(patch.panel, patch.tile);
  }
  rowValues.addTo(staged, block.begin);
  columnValues.addTo(staged, patch.tile.begin);
  return staged;
}

void PanelScores::stage(const Patch &patch, ValueRange roots,
                        ValueRange assumed, Staged &staged) {
  sweep.axes.walkBack(roots, [&](Value part) {
    if (staged.contains(part) || llvm::is_contained(assumed, part))
      return false;
    if (!isWorthStaging(sweep, part))
      return true;
    Tile memory = allocate(), packed = locate(memory, patch);
    stageMatrix(task, sweep, part, patch, packed);
    repeatLastRow(memory, patch);
    staged[part] = packed;
    return false;
  });
}

/// Idle lanes repeat the last row's line values, and must do so here too: a
/// packed condition may be what makes a load or a division safe.
void PanelScores::repeatLastRow(const Tile &memory, const Patch &patch) const {
  const Strip &panel = patch.panel;
  Strip idle(sweep.rows, panel.end(), tiles.panel - panel.count);
  Tile last = memory.advanced(panel.count - 1)
                  .along(Role::Column, tiles.panel, patch.tile.begin);
  task.b.ifThen(idle.count > 0, [&] {
    task.generic({{idle, patch.columns}, Role::Column, 1}, [&](Point &at) {
      at.write(locate(memory, patch), at.read(last));
    });
  });
}

void PanelScores::forEachScore(const Patch &patch, const Staged &staged,
                               bool isShort, function_ref<void(Point &)> body) {
  Loops loops{{patch.columns, allLanes(patch)},
              Role::Row,
              tiles.panel,
              {},
              isShort ? 4 : 1};
  if (!sweep.narrow.getFits())
    return task.generic(loops, staged, body);

  Emitter &b = task.b;
  auto branch = scf::IfOp::create(b, b.value(isNarrow, b.getI1Type()),
                                  /*withElseRegion=*/true);
  bool usesTwins = false;
  b.setInsertionPointToStart(branch.thenBlock());
  task.generic(loops, staged, [&](Point &at) {
    SmallVector<Value> standIns;
    for (auto [wide, twin] : sweep.narrow.getTwins()) {
      at.assume(wide, at[twin]);
      standIns.push_back(at[twin].getValue());
    }
    body(at);
    usesTwins = llvm::any_of(standIns, [](Value x) { return !x.use_empty(); });
  });
  if (usesTwins) {
    b.setInsertionPointToStart(branch.elseBlock());
    task.generic(loops, staged, body);
  } else {
    b.setInsertionPoint(branch);
    branch.getConditionMutable().assign(b.value(true, b.getI1Type()));
  }
  b.setInsertionPointAfter(branch);
}

Tile PanelScores::allocate() const {
  return task.scratch(task.b.getF32Type(),
                      roundUp(tiles.columns, tiles.lanes) * tiles.panel);
}

Tile PanelScores::locate(const Tile &memory, const Patch &patch) const {
  return memory.along(Role::Column, tiles.panel, patch.tile.begin)
      .along(Role::Row, 1, patch.panel.begin);
}

/// Whether a dot's products lie as in `locate`, are made again for each patch,
/// and are done with after the first step.
bool PanelScores::mayOverwrite(size_t dot) const {
  const tile::TileProgram &program = sweep.program;
  SmallVector<Value> later;
  for (const tile::Step &step : llvm::drop_begin(program.steps))
    later.append(step.inputs);
  for (const tile::Reduction &sum : program.reductions)
    later.push_back(sum.where);
  for (Operation *effect : program.effects)
    llvm::append_range(later, effect->getOperands());
  return dot < sweep.dots.size() && !sweep.isBlocked(sweep.dots[dot]) &&
         !sweep.axes.uses<tile::ContractOp>(program.findInputs(later));
}

Tile PanelScores::getHome(const Patch &patch, Value value) {
  // Writing over the products leaves more of the cache to the operands.
  for (auto [number, stage] : llvm::enumerate(sweep.program.steps[0].stages))
    if (stage == value && mayOverwrite(number))
      return producers[number].getProducts(patch.panel, patch.tile);
  if (!homes.contains(value))
    homes[value] = allocate();
  return locate(homes[value], patch);
}

} // namespace attn::cpu
