// Lanes along memory, for sweeps with too few rows to fill a vector. Each
// column is used so few times that reading it is the cost, so column operands
// are read in place and prefetched.

#include "CPU/Layout.h"
#include "CPU/LineValues.h"
#include "CPU/Packing.h"

using namespace mlir;

namespace attn::cpu {
namespace {

class ColumnLanes : public Layout {
public:
  ColumnLanes(Task &task, const Sweep &sweep, kernel::AccumulateOp consumer,
              const Strip &block, const Expr &blockRows)
      : task(task), sweep(sweep), tiles(sweep.tiles),
        value(consumer.getValue()),
        addresses(
            task, sweep, sweep.columns, columnOperands(),
            [](Value) { return false; }, tiles.columns),
        lookahead(task, sweep, value,
                  elementsPerColumn() / (tiles.lanes * vectorsPerRow())) {
    Type f32 = task.b.getF32Type();
    for (const Sweep::Dot &dot : sweep.dots) {
      Expr stride = paddedStride(dot.depth.size);
      packedRows.push_back(task.scratch(f32, stride * blockRows)
                               .along(Role::Row, stride, block.begin)
                               .along(Role::Depth, 1));
      evaluateInto(task, sweep, dot.row, block, dot.depth, packedRows.back());
    }
    // The two tiles of `getScores`, then one for each dot's products.
    for (size_t i = 0; i < sweep.dots.size() + 2; ++i)
      scoreMemory.push_back(task.scratch(f32, tiles.columns * tiles.panel));
  }

  void prepareTile(const Strip &tile) override {
    addresses.compute(tile, tile.begin);
    lookahead.fillAfter(tile);
  }

  Staged produce(const Patch &patch) override {
    Staged staged;
    for (size_t i = 0; i < sweep.dots.size(); ++i) {
      const Sweep::Dot &dot = sweep.dots[i];

      Tile products = getScores(patch, i + 2);
      task.fill({{allRows(patch), patch.tile.withCount(tiles.columns)},
                 Role::Column,
                 tiles.lanes},
                products, 0);
      multiply(patch, dot.column, dot.depth, packedRows[i], products);
      staged[dot.product] = products;
    }
    return staged;
  }

  Tile getScores(const Patch &patch, unsigned which) override {
    return scoreMemory[which]
        .along(Role::Row, tiles.columns, patch.panel.begin)
        .along(Role::Column, 1, patch.tile.begin);
  }

  void forEachScore(const Patch &patch, const Staged &staged, bool isShort,
                    function_ref<void(Point &)> body) override {
    task.genericInRuns(
        {{patch.panel, patch.columns}, Role::Column, tiles.lanes}, staged,
        body);
  }

  void consume(const Patch &patch, const Tile &weights, const Tile &sums,
               const Tile *rescale) override {
    Expr stride = paddedStride(sweep.width.size);
    Tile fresh = task.scratch(task.b.getF32Type(), stride * tiles.panel)
                     .along(Role::Row, stride, patch.panel.begin)
                     .along(Role::Width, 1);
    Loops eachSum{{allRows(patch), sweep.width},
                  Role::Width,
                  tiles.lanesFor(sweep.width.size)};
    task.fill(eachSum, fresh, 0);
    multiply(patch, value, sweep.width, weights, fresh);
    task.generic(eachSum, [&](Point &at) {
      at.update(sums, [&](const Expr &before) {
        return (rescale ? before * at.read(*rescale) : before) + at.read(fresh);
      });
    });
  }

  void forEachProduct(const Patch &patch,
                      function_ref<void(Point &, const Expr &)> body) override {
    task.genericInRuns({{patch.panel, patch.columns, sweep.width},
                        Role::Width,
                        tiles.lanesAlong(sweep.width, 1)},
                       stagedAddresses(patch),
                       [&](Point &at) { body(at, at[value]); });
  }

private:
  /// `sums += byRow * operand`, where `operand` varies along the columns and
  /// `other`, and `sums` along one of them. Lanes follow the operand's memory.
  void multiply(const Patch &patch, Value operand, const AxisGroup &other,
                const Tile &byRow, const Tile &sums) const {
    bool isTransposed =
        !other.axes.empty() && sweep.liesAlong(operand, sweep.columns, other);
    int64_t lanes = isTransposed
                        ? tiles.lanes * std::min<int64_t>(vectorsPerRow(), 2)
                        : tiles.lanesAlong(other, vectorsPerRow());
    Loops loops{{other, patch.columns, allRows(patch)},
                isTransposed ? Role::Column : other.role,
                lanes,
                Role::Row,
                /*steps=*/2};
    if (sums.has(Role::Column)) {
      loops.strips = {patch.columns, allRows(patch), other};
      loops.steps = isGuarded(operand) ? 1 : 8;
    }
    lookahead.rewindToEnd();
    task.genericInRuns(loops, stagedAddresses(patch), [&](Point &at) {
      lookahead.take(isTransposed ? 0 : linesPerStep(other, lanes));
      Expr term = at.read(byRow) * at[operand];
      at.update(sums, [&](const Expr &sum) { return sum + term; });
    });
  }

  SmallVector<Value> columnOperands() const {
    SmallVector<Value> operands{value};
    for (const Sweep::Dot &dot : sweep.dots)
      operands.push_back(dot.column);
    return operands;
  }
  Staged stagedAddresses(const Patch &patch) const {
    Staged staged;
    addresses.addTo(staged, patch.tile.begin);
    return staged;
  }
  /// As far as that is known.
  int64_t elementsPerColumn() const {
    int64_t total = value ? sweep.width.size.getConstant().value_or(0) : 0;
    for (const Sweep::Dot &dot : sweep.dots)
      total += dot.depth.size.getConstant().value_or(0);
    return total;
  }
  /// The products share the next tile's lines by their lengths, which keeps
  /// memory busy throughout.
  int64_t linesPerStep(const AxisGroup &along, int64_t lanes) const {
    int64_t length = along.size.getConstant().value_or(0);
    int64_t lines = lookahead.getLinesPerColumn();
    if (length == 0 || along.axes.size() != 1)
      return 0;
    int64_t perStep =
        llvm::divideCeilSigned(lines * lanes, elementsPerColumn());
    int64_t steps = length / lanes + length % lanes;
    return perStep * steps <= Lookahead::slack * lines ? perStep : 0;
  }
  /// A guard is a branch, and unrolling round branches only causes spills.
  bool isGuarded(Value operand) const {
    return llvm::any_of(loadsBehind(sweep.axes, operand),
                        [](kernel::LoadOp load) { return load.getGuard(); });
  }
  /// Enough independent sums to hide the latency of a multiply-add.
  int64_t vectorsPerRow() const {
    return std::max<int64_t>(tiles.accumulators * 2 / 3 / tiles.panel, 1);
  }
  Strip allRows(const Patch &patch) const {
    return patch.panel.withCount(tiles.panel);
  }

  Task &task;
  const Sweep &sweep;
  const Tiles &tiles;
  Value value;
  LineValues addresses;
  Lookahead lookahead;
  SmallVector<Tile> packedRows, scoreMemory;
};

} // namespace

std::unique_ptr<Layout> createColumnLanes(Task &task, const Sweep &sweep,
                                          kernel::AccumulateOp consumer,
                                          const Strip &block,
                                          const Expr &blockRows) {
  return std::make_unique<ColumnLanes>(task, sweep, consumer, block, blockRows);
}

} // namespace attn::cpu
