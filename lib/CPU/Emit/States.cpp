#include "CPU/Emit/States.h"

#include "CPU/Products/Packing.h"

using namespace mlir;

namespace attn::cpu {

using tile::Reduction;

/// Room for a last register block, and for transposing whole vectors.
static Expr paddedWidth(const Sweep &sweep, const Reduction &sum) {
  const Expr &width = sweep.widthOf(sum).size;
  const Tiles &tiles = sweep.tiles;
  if (!sum.isWide())
    return 1;
  if (sum.isTransposed)
    return roundUp(width, tiles.panel);
  return roundUp(width.getConstant() ? width : width + tiles.widestGroup(),
                 tiles.lanes);
}

/// Rounding keeps tasks off each other's cache lines.
static Expr floatsOfAllColumns(const Sweep &sweep, const Reduction &sum) {
  return roundUp(sweep.columns.size * paddedWidth(sweep, sum), 32);
}

static Expr floatsOfRow(const Sweep &sweep) {
  Expr floats = 0;
  for (const Reduction &sum : sweep.program.reductions)
    if (!sum.isTransposed)
      floats = floats + paddedWidth(sweep, sum);
  return sweep.tiles.rowLanes ? floats : roundUp(floats, sweep.tiles.lanes);
}

static Expr floatsOfBlock(const Sweep &sweep) {
  return roundUp(sweep.blockRows * floatsOfRow(sweep), sweep.tiles.lanes);
}

Tile States::allocate(Task &task, const Sweep &sweep) {
  return task.scratch(task.b.getRealType(),
                      floatsOfBlock(sweep) * sweep.mostSiblings);
}

Expr States::floatsOfColumns(const Sweep &sweep) {
  Expr floats = 0;
  for (const Reduction &sum : sweep.program.reductions)
    if (sum.isTransposed)
      floats = floats + floatsOfAllColumns(sweep, sum);
  return floats;
}

States States::ofPanel(Task &task, const Sweep &sweep, const Tile &memory,
                       const Strip &panel) {
  States states(task, sweep, panel);
  int64_t rows = sweep.tiles.panel;
  Tile next =
      memory.advanced(sweep.sibling * floatsOfBlock(sweep) +
                      (panel.begin - sweep.block.begin) * floatsOfRow(sweep));
  // The wide ones come first, and so stay aligned.
  for (bool isWide : {true, false})
    for (const Reduction &sum : sweep.program.reductions) {
      if (sum.isTransposed || sum.isWide() != isWide)
        continue;
      Expr width = paddedWidth(sweep, sum);
      bool rowsAreInner = sweep.tiles.rowLanes;
      Tile own = next.along(Role::Row, rowsAreInner ? 1 : width, panel.begin);
      states.tiles[&sum] =
          isWide ? own.along(Role::Width, rowsAreInner ? rows : 1) : own;
      next = next.advanced(width * rows);
    }
  return states;
}

States States::ofColumns(Task &task, const Sweep &sweep, const Tile &memory,
                         const Strip &columns) {
  States states(task, sweep, columns);
  Tile next = memory;
  for (const Reduction &sum : sweep.program.reductions) {
    if (!sum.isTransposed)
      continue;
    Tile own = next.along(Role::Column, paddedWidth(sweep, sum));
    states.tiles[&sum] = sum.isWide() ? own.along(Role::Width, 1) : own;
    next = next.advanced(floatsOfAllColumns(sweep, sum));
  }
  return states;
}

Loops States::getLoops(const Reduction *sum) const {
  const Tiles &sizes = sweep.tiles;
  bool ofRows = lines.getRole() == Role::Row;
  Loops loops =
      ofRows ? Loops{{lines.withCount(sizes.panel)}, Role::Row, sizes.panel}
             : Loops{{lines}, Role::Column, sizes.lanes};
  if (!sum || !sum->isWide())
    return loops;
  const AxisGroup &width = sweep.widthOf(*sum);
  if (hasLanesAlongRows()) {
    loops.strips.emplace_back(width);
    return loops;
  }
  if (ofRows)
    return {{lines, width}, Role::Width, sizes.lanesFor(width.size)};
  return {{lines, Strip(width, 0, paddedWidth(sweep, *sum))},
          Role::Width,
          sizes.panel};
}

void States::clear() const {
  for (const auto &[sum, state] : tiles)
    task.fill(getLoops(sum), state, sum->identity);
}

void States::merge(function_ref<Expr(Point &, const Reduction &)> other) const {
  // Each wide state needs the narrow ones as they were, so those come last.
  auto mergeInto = [&](const Reduction *wide) {
    auto body = [&](Point &at) {
      for (const auto &[sum, state] : tiles)
        if (sum == wide || !sum->isWide()) {
          at.assume(sum->own, at.read(state));
          at.assume(sum->other, other(at, *sum));
        }
      for (const auto &[sum, state] : tiles)
        if (wide ? sum == wide : !sum->isWide())
          at.write(state, at[sum->merged]);
    };
    if (sweep.program.walk)
      return task.generic(getLoops(wide), body);
    // The parts' states have no padding.
    task.genericInRuns(wide ? getLoops(wide) : Loops{{lines}, Role::Row, 1},
                       body);
  };
  for (const Reduction *sum : llvm::make_first_range(tiles))
    if (sum->isWide())
      mergeInto(sum);
  if (!getNarrowResults().empty())
    mergeInto(nullptr);
}

Staged States::getNarrowResults() const {
  Staged results;
  for (const auto &[sum, state] : tiles)
    if (!sum->isWide())
      results[sum->result] = state;
  return results;
}

Expr States::needFills() const {
  Emitter &b = task.b;
  if (!sweep.program.needsFills)
    return false;
  Tile found = task.registers(b.getI32Type(), 1);
  found.store(b, 0);
  task.generic(getLoops(), getNarrowResults(), [&](Point &at) {
    Expr holds =
        at[sweep.program.needsFills] & (at.position(Role::Row) < lines.end());
    at.reduce(arith::AtomicRMWKind::ori, found,
              select(holds, b.constant(1, b.getI32Type()), 0));
  });
  return found.load(b) > 0;
}

Expr States::areSpoilt() const {
  Emitter &b = task.b;
  Expr isSpoilt = false;
  for (const auto &[sum, state] : tiles) {
    if (!sum->redo)
      continue;
    // Only an infinity or a NaN survives multiplication by zero, and gathering
    // the products' bits is quicker than adding them up.
    unsigned bitCount = state.getElementType().getIntOrFloatBitWidth();
    Type word = b.getIntegerType(bitCount);
    Tile residue = task.registers(word, 1);
    residue.store(b, 0);
    // A value that spoils one row's sum spoils them all.
    const AxisGroup &width = sweep.widthOf(*sum);
    task.generic(
        {{lines.withCount(1), width},
         Role::Width,
         hasLanesAlongRows() ? 1 : sweep.tiles.lanesFor(width.size)},
        [&](Point &at) {
          Expr bits = b.make<arith::BitcastOp>(word, at.read(state) * 0.0);
          at.update(residue, [&](const Expr &seen) { return seen | bits; });
        });
    isSpoilt = isSpoilt | ((residue.load(b) & llvm::maxIntN(bitCount)) > 0);
  }
  return isSpoilt;
}

static bool storesAlongRows(const Sweep &sweep, const tile::Output &output) {
  return !sweep.rows.axes.empty() && !output.ofWhole.empty() &&
         llvm::all_of(output.ofWhole, [&](Operation *store) {
           ValueRange indices = kernel::Access(store).indices;
           return !indices.empty() &&
                  sweep.axes.stepAlong(indices.back(),
                                       sweep.rows.axes.back()) == 1;
         });
}

void States::finish() const {
  Emitter &b = task.b;
  const Tiles &sizes = sweep.tiles;
  Staged results = getNarrowResults();
  auto store = [&](const Loops &loops, const tile::Output &output) {
    auto perform = [&](ArrayRef<Operation *> stores) {
      if (!stores.empty())
        task.genericInRuns(loops, results, [&](Point &at) {
          at.bind(sweep.parts, sweep.part);
          at.performEffects(stores);
        });
    };
    b.ifThen(
        b.orTrue(sweep.program.isWhole), [&] { perform(output.ofWhole); },
        [&] { perform(output.ofPart); });
  };

  for (const tile::Output &output : sweep.program.outputs) {
    if (output.role != lines.getRole())
      continue;
    if (!output.wide) {
      store({{lines}, output.role, std::min(sizes.lanes, sizes.panel)}, output);
      continue;
    }
    const AxisGroup &width = sweep.widthOf(*output.wide);
    if (hasLanesAlongRows() && storesAlongRows(sweep, output)) {
      results[output.wide->result] = (*this)[*output.wide];
      store({{width, lines}, Role::Row, sizes.panel}, output);
      continue;
    }
    auto storeSlice = [&](const Strip &slice, const Expr &room) {
      Tile sums = (*this)[*output.wide];
      if (hasLanesAlongRows()) {
        Expr stride = paddedStride(room);
        Tile byRow = task.scratch(b.getRealType(), stride * sizes.panel)
                         .along(Role::Row, stride, lines.begin)
                         .along(Role::Width, 1, slice.begin);
        transpose(task, sweep, slice, lines, sums, byRow);
        sums = byRow;
      }
      results[output.wide->result] = sums;
      forEachRun(b, lines, [&](const Strip &run) {
        store({{run, slice}, Role::Width, sizes.lanesAlong(width, 4)}, output);
      });
    };
    forEachSlice(b, width, paddedWidth(sweep, *output.wide), storeSlice);
  }
}

} // namespace attn::cpu
