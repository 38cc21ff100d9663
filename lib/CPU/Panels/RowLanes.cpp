// Lanes along the rows. Row statistics need no horizontal reductions, and all
// products share one micro-kernel over packed operands.

#include "CPU/Panels/Hoisting.h"
#include "CPU/Panels/Layout.h"
#include "CPU/Panels/NarrowIndices.h"
#include "CPU/Products/MicroKernel.h"
#include "CPU/Products/PackedValues.h"
#include "CPU/Products/Producer.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include <deque>
#include <map>

using namespace mlir;

namespace attn::cpu {

namespace {

class RowLanes : public Layout {
public:
  RowLanes(Task &task, const Sweep &sweep);

  void prepareTile(const Strip &tile) override;
  void preparePanel(const Strip &panel) override;
  Staged produce(const Patch &patch) override;
  std::optional<Tile> getLargest(const Patch &patch) override;
  void stage(const Patch &patch, ValueRange roots, ValueRange assumed,
             Staged &staged) override;
  Tile getHome(const Patch &patch, Value value) override;
  void forEachScore(const Patch &patch, const Staged &staged, bool isShort,
                    function_ref<void(Point &)> body) override;
  void addProducts(const Patch &patch, const tile::Reduction &sum,
                   const Tile &sums, const Tile *rescale) override;

private:
  Strip allLanes(const Patch &patch) const {
    return patch.panel.withCount(tiles.panel);
  }
  /// Scratch for a number at each score of a patch, and its tile there.
  Tile allocate() const;
  Tile locate(const Tile &memory, const Patch &patch) const;
  bool mayOverwrite(size_t dot) const;
  LineValues hoist(const AxisGroup &group, const Expr &capacity) const;
  void prepareValues(const tile::Reduction &sum);
  void repeatLastRow(const Tile &memory, const Patch &patch) const;
  void addTransposed(const Patch &patch, const tile::Reduction &sum,
                     const Tile &weights,
                     function_ref<void(Point &, const Expr &)> add);

  Task &task;
  const Sweep &sweep;
  const Tiles &tiles;
  const Strip &block;
  NarrowIndices narrow;
  Expr isNarrow = false;
  LineValues rowValues, columnValues;
  std::deque<Producer> producers;
  /// The values of each sum along the columns, and of each along the rows.
  std::map<const tile::Reduction *, PackedValues> tileValues;
  std::map<const tile::Reduction *, Tile> blockValues;
  Staged homes;
  Tile largest;
};

} // namespace

RowLanes::RowLanes(Task &task, const Sweep &sweep)
    : task(task), sweep(sweep), tiles(sweep.tiles), block(sweep.block),
      narrow(sweep.axes), rowValues(hoist(sweep.rows, sweep.blockRows)),
      columnValues(hoist(sweep.columns, tiles.columns)) {
  if (Value fits = narrow.getFits()) {
    Strip columns(sweep.columns, 0, max(sweep.columns.size, 1));
    isNarrow =
        sweep.classify(task, {{fits}, {}}, block, columns, Effort::Indices).all;
  }
  for (const Sweep::Dot &dot : sweep.dots)
    producers.emplace_back(task, sweep, dot, /*wholeBlock=*/false);
  const tile::Step &first = sweep.program.steps.front();
  if (mayOverwrite(0) && first.stages.size() == 1 &&
      first.reductions.size() == 1 &&
      first.reductions[0]->kind == arith::AtomicRMWKind::maxnumf &&
      first.reductions[0]->isPivot &&
      sweep.program.getIfFull(first.reductions[0]->term) ==
          sweep.dots[0].product)
    largest = task.scratch(task.b.getRealType(), tiles.panel);
  for (const tile::Reduction &sum : sweep.program.reductions)
    if (sum.values)
      prepareValues(sum);
}

void RowLanes::prepareValues(const tile::Reduction &sum) {
  const AxisGroup &width = sweep.widthOf(sum);
  if (!sum.isTransposed) {
    // Pairing rounds the weights in place, so no other sum may need them.
    tileValues.try_emplace(&sum, task, sweep, sum.values, width,
                           sweep.values && sweep.takesPairs(sum.contraction));
    return;
  }
  Expr stride = roundUp(width.size, tiles.panel);
  Tile &packed = blockValues[&sum] =
      task.scratch(task.b.getRealType(), sweep.blockRows * stride)
          .along(Role::Row, stride, block.begin)
          .along(Role::Width, 1);
  evaluateInto(task, sweep, sum.values, block, width, packed);
}

LineValues RowLanes::hoist(const AxisGroup &group, const Expr &capacity) const {
  // An index that came from scratch would turn its load into a gather.
  if (tiles.direct && group.role == Role::Row)
    return {task, group, {}, capacity};
  SmallVector<Value> roots = sweep.program.getInputs();
  llvm::append_range(roots, llvm::make_second_range(narrow.getCopies()));
  auto isStaged = [&](Value value) {
    return !tiles.direct && isWorthStaging(sweep, value);
  };
  return {task, group, findLineValues(sweep.axes, group.role, roots, isStaged),
          capacity};
}

void RowLanes::preparePanel(const Strip &panel) {
  for (Producer &producer : producers)
    producer.startPanel(panel);
  rowValues.compute(panel, block.begin);
  rowValues.pad(panel, tiles.panel, block.begin);
}

void RowLanes::prepareTile(const Strip &tile) {
  for (Producer &producer : producers)
    producer.prepare(tile);
  columnValues.compute(tile, tile.begin);
  for (const auto &[sum, values] : tileValues)
    values.pack(tile);
}

std::optional<Tile> RowLanes::getLargest(const Patch &patch) {
  if (!largest.getBuffer())
    return std::nullopt;
  return largest.along(Role::Row, 1, patch.panel.begin);
}

Staged RowLanes::produce(const Patch &patch) {
  Staged staged;
  for (auto [dot, producer] : llvm::zip(sweep.dots, producers)) {
    producer.produce(patch, staged.empty() ? getLargest(patch) : std::nullopt);
    staged[dot.product] = producer.getProducts(patch.panel, patch.tile);
  }
  rowValues.addTo(staged, block.begin);
  columnValues.addTo(staged, patch.tile.begin);
  return staged;
}

void RowLanes::stage(const Patch &patch, ValueRange roots, ValueRange assumed,
                     Staged &staged) {
  if (tiles.direct)
    return;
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
void RowLanes::repeatLastRow(const Tile &memory, const Patch &patch) const {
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

void RowLanes::forEachScore(const Patch &patch, const Staged &staged,
                            bool isShort, function_ref<void(Point &)> body) {
  if (tiles.direct)
    return forEachRun(task.b, patch.columns, [&](const Strip &run) {
      task.genericInRuns({{patch.panel, run}, Role::Row, tiles.panel}, staged,
                         body);
    });
  // With the rows outside, their values and sums stay in registers.
  Loops loops{{allLanes(patch), patch.columns},
              Role::Row,
              tiles.panel,
              {},
              isShort ? 4 : 1};
  if (!narrow.getFits())
    return task.generic(loops, staged, body);

  Emitter &b = task.b;
  auto branch = scf::IfOp::create(b, b.value(isNarrow),
                                  /*withElseRegion=*/true);
  bool usesCopies = false;
  b.setInsertionPointToStart(branch.thenBlock());
  task.generic(loops, staged, [&](Point &at) {
    SmallVector<Value> standIns;
    for (auto [wide, narrowed] : narrow.getCopies()) {
      at.assume(wide, at[narrowed]);
      standIns.push_back(at[narrowed].getValue());
    }
    body(at);
    usesCopies = llvm::any_of(standIns, [](Value x) { return !x.use_empty(); });
  });
  if (usesCopies) {
    b.setInsertionPointToStart(branch.elseBlock());
    task.generic(loops, staged, body);
  } else {
    b.setInsertionPoint(branch);
    branch.getConditionMutable().assign(b.value(true));
  }
  b.setInsertionPointAfter(branch);
}

Tile RowLanes::allocate() const {
  return task.scratch(task.b.getRealType(),
                      roundUp(tiles.columns, tiles.lanes) * tiles.panel);
}

Tile RowLanes::locate(const Tile &memory, const Patch &patch) const {
  return memory.along(Role::Column, tiles.panel, patch.tile.begin)
      .along(Role::Row, 1, patch.panel.begin);
}

/// Whether a dot's products lie as in `locate`, are made again for each patch,
/// and are done with after the first step.
bool RowLanes::mayOverwrite(size_t dot) const {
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

Tile RowLanes::getHome(const Patch &patch, Value value) {
  // Writing over the products leaves more of the cache to the operands.
  for (auto [number, stage] : llvm::enumerate(sweep.program.steps[0].stages))
    if (stage == value && mayOverwrite(number))
      return producers[number].getProducts(patch.panel, patch.tile);
  if (!homes.contains(value))
    homes[value] = allocate();
  return locate(homes[value], patch);
}

void RowLanes::addProducts(const Patch &patch, const tile::Reduction &sum,
                           const Tile &sums, const Tile *rescale) {
  Tile weights = getHome(patch, sum.term);
  auto add = [&](Point &at, const Expr &term) { at.add(sums, term, rescale); };
  if (sum.isTransposed)
    return addTransposed(patch, sum, weights, add);
  const PackedValues &values = tileValues.at(&sum);
  Strip columns = patch.columns;
  if (values.isPaired())
    columns = pairUp(task, weights, columns, patch.tile.begin, allLanes(patch));
  multiply(task, sweep,
           {sweep.widthOf(sum), patch.panel, columns,
            [&](const Strip &group) { return values.get(patch.tile, group); },
            weights, values.isPaired()},
           add, /*prefetches=*/sweep.values != nullptr);
}

/// The same micro-kernel, with its lanes along the width. It broadcasts the
/// weights, so they need no transposing.
void RowLanes::addTransposed(const Patch &patch, const tile::Reduction &sum,
                             const Tile &weights,
                             function_ref<void(Point &, const Expr &)> add) {
  const AxisGroup &width = sweep.widthOf(sum);
  auto addTo = [&](const Strip &columns) {
    task.b.forRange(0, width.size, tiles.panel, [&](const Expr &first) {
      multiply(task, sweep,
               {columns, Strip(width, first, tiles.panel), patch.panel,
                [&](const Strip &) { return weights; }, blockValues.at(&sum)},
               add, /*prefetches=*/false);
    });
  };
  // A group that is not full would add to columns outside the patch.
  const Strip &columns = patch.columns;
  Strip whole = columns.withCount(columns.count / tiles.group * tiles.group);
  addTo(whole);
  task.b.forRange(whole.end(), columns.end(), 1, [&](const Expr &column) {
    addTo({sweep.columns, column, 1});
  });
}

std::unique_ptr<Layout> createRowLanes(Task &task, const Sweep &sweep) {
  return std::make_unique<RowLanes>(task, sweep);
}

} // namespace attn::cpu
