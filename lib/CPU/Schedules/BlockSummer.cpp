// One pass over each patch makes the weights of all of a sweep's sums. For
// attention's gradient those are P and dS, and three products then take them.

#include "CPU/Schedules/BlockSummer.h"

#include "CPU/Panels/Diagonals.h"
#include "CPU/Panels/PanelScores.h"
#include "CPU/Products/MicroKernel.h"
#include "CPU/Products/PackedValues.h"
#include "CPU/Schedules/PartialState.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace attn::cpu {
namespace {

/// `term * factor` where `keep` holds, and zero elsewhere. Consumers that agree
/// on these share one tile.
struct Weights {
  Value term, factor, keep;
  Tile memory = {};
};

/// What an accumulate needs while a block is walked.
struct Sum {
  kernel::AccumulateOp op;
  const AxisGroup &width;
  size_t weights;
  /// For a sum along the columns: the states, and a tile's values.
  Tile states = {};
  std::optional<PackedValues> tileValues = {};
  /// For a transposed one: the results, and the block's values.
  const ColumnSums *results = nullptr;
  Tile blockValues = {};
  /// Of the lines that are packed now, those outside this range are finite.
  std::optional<Variable> firstBad = {}, endOfBad = {};
};

SmallVector<Value> getRoots(const Sweep &sweep) {
  SmallVector<Value> roots;
  for (Operation *op : sweep.axes.getSums()) {
    if (auto sum = dyn_cast<kernel::AccumulateOp>(op))
      roots.append({sum.getTerm(), sum.getKeep(), sum.getFactor()});
    else
      llvm::append_range(roots, op->getOperands());
  }
  return roots;
}

auto addTo(const Tile &sums) {
  return [=](Point &at, const Expr &term) {
    at.update(sums, [&](const Expr &before) { return before + term; });
  };
}

class BlockSummer {
public:
  BlockSummer(Task &task, const Sweep &sweep, const Strip &block,
              const Expr &blockRows, ArrayRef<ColumnSums> columnSums,
              ArrayRef<Scatter> scatters, const Expr &part);
  void run();

private:
  size_t findWeights(Weights wanted);
  Tile getWeights(size_t number, const Patch &patch) const;
  PartialState stateOf(const Sum &sum, const Strip &panel) const {
    return {task, sweep, sum.op, sum.states, block.begin, panel};
  }
  Liveness classify(const Strip &rows, const Strip &columns, Effort effort);
  void checkValues(Sum &sum, const Strip &lines);
  Expr areFinite(Sum &sum, const Strip &lines);
  void packBlock();
  void packTile(const Strip &tile);

  void visitTile(const Strip &tile);
  void evaluateWeights(const Patch &patch, Staged staged, bool full);
  void addTotals(Sum &sum, const Patch &patch);
  void addProducts(Sum &sum, const Patch &patch);
  void addTransposedProducts(Sum &sum, const Patch &patch);
  void addCarefully(Sum &sum, const Patch &patch);
  void scatter(const Scatter &target, const Patch &patch, const Staged &staged,
               bool full);

  Task &task;
  Emitter &b;
  const Sweep &sweep;
  const Tiles &tiles;
  Strip block;
  ArrayRef<Scatter> scatters;
  Expr part;
  PanelScores scores;
  SmallVector<Weights, 0> weights;
  /// Those that are not null.
  SetVector<Value> keeps;
  std::deque<Sum> sums;
  bool productsAreNeededLater = false;
};

BlockSummer::BlockSummer(Task &task, const Sweep &sweep, const Strip &block,
                         const Expr &blockRows, ArrayRef<ColumnSums> columnSums,
                         ArrayRef<Scatter> scatters, const Expr &part)
    : task(task), b(task.b), sweep(sweep), tiles(sweep.tiles), block(block),
      scatters(scatters), part(part),
      scores(task, sweep, getRoots(sweep), {}, block, blockRows) {
  for (auto op : sweep.axes.getBody().getOps<kernel::AccumulateOp>()) {
    Sum &sum = sums.emplace_back(
        Sum{op, sweep.widthOf(op),
            findWeights({op.getTerm(), op.getFactor(), op.getKeep()})});
    sum.firstBad.emplace(b, 0);
    sum.endOfBad.emplace(b, 0);
    if (op.getTransposed()) {
      Expr width = ColumnSums::paddedWidth(sweep, op);
      sum.results = &columnSums.consume_front();
      sum.blockValues = task.scratch(b.getF32Type(), blockRows * width)
                            .along(Role::Row, width, block.begin)
                            .along(Role::Width, 1);
      continue;
    }
    sum.states = task.scratch(
        b.getF32Type(), blockRows * PartialState::floatsPerRow(sweep, op));
    if (op.getValue())
      sum.tileValues.emplace(task, sweep, op.getValue(), sum.width, block);
  }
  for (const Scatter &target : scatters) {
    findWeights({target.op.getValue(), {}, target.op.getGuard()});
    for (Value index : target.op.getIndices())
      productsAreNeededLater |= sweep.axes.uses<kernel::DotOp>(index);
  }
}

size_t BlockSummer::findWeights(Weights wanted) {
  for (auto [number, its] : llvm::enumerate(weights))
    if (its.term == wanted.term && its.factor == wanted.factor &&
        its.keep == wanted.keep)
      return number;
  wanted.memory = scores.allocate();
  weights.push_back(wanted);
  if (wanted.keep)
    keeps.insert(wanted.keep);
  return weights.size() - 1;
}

Tile BlockSummer::getWeights(size_t number, const Patch &patch) const {
  return scores.mayOverwrite(number) && !productsAreNeededLater
             ? scores.getProducts(number, patch)
             : scores.locate(weights[number].memory, patch);
}

/// A tile is live if any sum keeps some of it, and full if all keep all of it.
Liveness BlockSummer::classify(const Strip &rows, const Strip &columns,
                               Effort effort) {
  // One predicate is often another or something more, and needs no second scan.
  DenseMap<Value, Liveness> known;
  auto of = [&](auto &self, Value predicate) -> Liveness {
    if (auto found = known.find(predicate); found != known.end())
      return found->second;
    auto either = predicate ? predicate.getDefiningOp<arith::OrIOp>() : nullptr;
    if (!either)
      return known[predicate] =
                 sweep.classify(task, predicate, rows, columns, effort);
    Liveness x = self(self, either.getLhs()), y = self(self, either.getRhs());
    return {x.any | y.any, x.all | y.all};
  };
  Liveness whole{false, true};
  for (const Weights &its : weights) {
    Liveness own = of(of, its.keep);
    whole = {whole.any | own.any, whole.all & own.all};
  }
  return whole;
}

//===----------------------------------------------------------------------===//
// Values
//===----------------------------------------------------------------------===//

/// A weight of zero hides a value only if that is finite.
void BlockSummer::checkValues(Sum &sum, const Strip &lines) {
  if (!sum.op.getKeep())
    return;
  Variable size(b, lines.count), isSettled(b, false, b.getI1Type());
  // A second look, at a few lines at a time, finds where the bad ones are.
  constexpr int64_t few = 2;
  b.whileLoop([&] { return !isSettled.get(); },
              [&] {
                Expr step = size.get();
                sum.firstBad->set(lines.end());
                sum.endOfBad->set(0);
                forEachPart(b, lines, step, [&](const Strip &some, Expr) {
                  b.ifThen(!areFinite(sum, some), [&] {
                    sum.firstBad->set(min(sum.firstBad->get(), some.begin));
                    sum.endOfBad->set(some.end());
                  });
                });
                isSettled.set(equal(sum.endOfBad->get(), 0) | (step <= few));
                size.set(few);
              });
}

Expr BlockSummer::areFinite(Sum &sum, const Strip &lines) {
  // Only an infinity or a NaN survives multiplication by zero.
  Tile residue = task.registers(b.getF32Type(), 1);
  residue.store(b, 0);
  Value value = sum.op.getValue();
  Strip outer = lines, inner = sum.width;
  if (sweep.liesAlong(value, *lines.group, sum.width))
    std::swap(outer, inner);
  forEachRun(b, outer, [&](const Strip &run) {
    task.genericInRuns(
        {{run, inner}, inner.getRole(), tiles.lanesAlong(*inner.group, 4)},
        Staged(), [&](Point &at) { addTo(residue)(at, at[value] * 0.0); });
  });
  return equal(residue.load(b), 0.0);
}

void BlockSummer::packBlock() {
  for (Sum &sum : sums) {
    if (!sum.op.getTransposed() || !sum.op.getValue())
      continue;
    evaluateInto(task, sweep, sum.op.getValue(), block, sum.width,
                 sum.blockValues);
    checkValues(sum, block);
  }
}

void BlockSummer::packTile(const Strip &tile) {
  scores.prepareTile(tile, tile.end() >= sweep.columns.size);
  for (Sum &sum : sums) {
    if (!sum.tileValues)
      continue;
    sum.tileValues->pack(tile);
    checkValues(sum, tile);
  }
}

//===----------------------------------------------------------------------===//
// Patches
//===----------------------------------------------------------------------===//

void BlockSummer::evaluateWeights(const Patch &patch, Staged staged,
                                  bool full) {
  if (!full)
    for (Value keep : keeps)
      scores.stage(patch, keep, {}, staged);
  scores.forEachScore(patch, staged, /*isShort=*/false, [&](Point &at) {
    if (full)
      for (Value keep : keeps)
        at.assume(keep, true);
    for (auto [number, its] : llvm::enumerate(weights)) {
      Expr weight = its.factor ? at[its.term] * at[its.factor] : at[its.term];
      // Adding zero keeps LLVM from making a slow masked store.
      if (its.keep && !full)
        weight = select(at[its.keep], weight, 0.0) + 0.0;
      at.write(getWeights(number, patch), weight);
    }
  });
}

void BlockSummer::addTotals(Sum &sum, const Patch &patch) {
  bool transposed = sum.op.getTransposed();
  // Idle lanes must not reach a sum across the lanes.
  Loops loops{
      {patch.columns, transposed ? patch.panel : scores.allLanes(patch)},
      Role::Row,
      tiles.panel};
  Tile total =
      transposed ? sum.results->total : stateOf(sum, patch.panel).total;
  task.generic(loops, [&](Point &at) {
    addTo(total)(at, at.read(getWeights(sum.weights, patch)));
  });
}

void BlockSummer::addProducts(Sum &sum, const Patch &patch) {
  multiply(task, sweep,
           {sum.width, patch.panel, patch.columns,
            [&](const Strip &group) {
              return sum.tileValues->get(patch.tile, group);
            },
            getWeights(sum.weights, patch)},
           addTo(stateOf(sum, patch.panel).weighted));
}

/// The same micro-kernel, with its lanes along the width. It broadcasts the
/// weights, so they need no transposing.
void BlockSummer::addTransposedProducts(Sum &sum, const Patch &patch) {
  auto add = [&](const Strip &columns) {
    b.forRange(0, sum.width.size, tiles.panel, [&](const Expr &first) {
      multiply(task, sweep,
               {columns, Strip(sum.width, first, tiles.panel), patch.panel,
                [&](const Strip &) { return getWeights(sum.weights, patch); },
                sum.blockValues},
               addTo(sum.results->weighted));
    });
  };
  // A group that is not full would add to columns outside the patch.
  const Strip &columns = patch.columns;
  Strip whole = columns.withCount(columns.count / tiles.group * tiles.group);
  add(whole);
  b.forRange(whole.end(), columns.end(), 1,
             [&](const Expr &column) { add({sweep.columns, column, 1}); });
}

/// Selects each product, so that 0 * NaN cannot spoil a sum.
void BlockSummer::addCarefully(Sum &sum, const Patch &patch) {
  bool transposed = sum.op.getTransposed();
  Loops loops = transposed
                    ? Loops{{patch.columns, sum.width, patch.panel},
                            Role::Width,
                            tiles.lanesFor(sum.width.size, 4)}
                    : Loops{{sum.width, scores.allLanes(patch), patch.columns},
                            Role::Row,
                            tiles.panel};
  auto add = addTo(transposed ? sum.results->weighted
                              : stateOf(sum, patch.panel).weighted);
  task.generic(loops, [&](Point &at) {
    Expr weight = at.read(getWeights(sum.weights, patch));
    Expr value = transposed ? at.read(sum.blockValues) : at[sum.op.getValue()];
    add(at, select(equal(weight, 0.0), 0.0, weight * value));
  });
}

void BlockSummer::scatter(const Scatter &target, const Patch &patch,
                          const Staged &staged, bool full) {
  // Staged indices would hide that consecutive rows have consecutive targets.
  const kernel::Axes &axes = sweep.axes;
  bool isEven = !sweep.rows.axes.empty() && !productsAreNeededLater &&
                llvm::all_of(target.op.getIndices(), [&](Value index) {
                  return axes.stepAlong(index, sweep.rows.axes.back());
                });
  Tile terms = getWeights(
      findWeights({target.op.getValue(), {}, target.op.getGuard()}), patch);
  auto add = [&](Point &at, const Tile &from) {
    Expr term = at.read(from);
    target.add(at, part, term, full | !equal(term, 0.0));
  };
  if (llvm::all_of(target.op.getIndices(), [&](Value index) {
        return followsDiagonals(sweep.axes, index);
      })) {
    Diagonals::forEachIn(task, sweep, patch, [&](const Diagonals &diagonals) {
      diagonals.sumFrom(terms);
      diagonals.forEach(add);
    });
    return;
  }
  forEachRun(b, patch.columns, [&](const Strip &columns) {
    task.genericInRuns({{patch.panel, columns}, Role::Row, tiles.lanes},
                       isEven ? Staged() : staged,
                       [&](Point &at) { add(at, terms); });
  });
}

void BlockSummer::visitTile(const Strip &tile) {
  Variable prepared(b, false, b.getI1Type());
  auto visit = [&](const Patch &patch, const Expr &full) {
    b.ifThen(!prepared.get(), [&] {
      packTile(tile);
      prepared.set(true);
    });
    sweep.survey(true, patch.panel, patch.columns, full);
    Staged staged = scores.produce(patch);
    for (const Weights &its : weights)
      for (Value root : {its.term, its.factor})
        scores.stage(patch, root, keeps.getArrayRef(), staged);
    auto weigh = [&](bool isFull) {
      evaluateWeights(patch, staged, isFull);
      for (const Scatter &target : scatters)
        scatter(target, patch, staged, isFull);
    };
    b.ifThen(full, [&] { weigh(true); }, [&] { weigh(false); });

    for (Sum &sum : sums) {
      if (!sum.op.getTotal().use_empty())
        addTotals(sum, patch);
      if (!sum.op.getValue())
        continue;
      const Strip &lines = sum.op.getTransposed() ? patch.panel : patch.columns;
      Expr isFinite = (lines.end() <= sum.firstBad->get()) |
                      (lines.begin >= sum.endOfBad->get());
      b.ifThen(
          sum.op.getKeep() ? full | isFinite : true,
          [&] {
            if (sum.op.getTransposed())
              addTransposedProducts(sum, patch);
            else
              addProducts(sum, patch);
          },
          [&] { addCarefully(sum, patch); });
    }
  };
  forEachPart(b, block, tiles.panel, [&](const Strip &panel, Expr) {
    sweep.forEachLivePart(
        tile,
        [&](const Strip &some) { return classify(panel, some, Effort::Area); },
        [&](const Strip &columns, const Expr &full) {
          visit({panel, tile, columns}, full);
        });
  });
}

void BlockSummer::run() {
  auto forEachState = [&](void (PartialState::*step)() const) {
    forEachPart(b, block, tiles.panel, [&](const Strip &panel, Expr) {
      for (Sum &sum : sums)
        if (!sum.op.getTransposed())
          (stateOf(sum, panel).*step)();
    });
  };
  forEachState(&PartialState::clear);
  packBlock();
  sweep.forEachLiveTile(
      sweep.columns,
      [&](const Strip &columns) {
        return classify(block, columns, Effort::Lines).any;
      },
      [&](const Strip &tile) { visitTile(tile); });
  forEachState(&PartialState::finish);
}

} // namespace

void sumBlock(Task &task, const Sweep &sweep, const Strip &block,
              const Expr &blockRows, ArrayRef<ColumnSums> columnSums,
              ArrayRef<Scatter> scatters, const Expr &part) {
  BlockSummer(task, sweep, block, blockRows, columnSums, scatters, part).run();
}

} // namespace attn::cpu
