// Lanes along the rows. Row statistics need no horizontal reductions, and all
// products share one micro-kernel over packed operands.

#include "CPU/Panels/PanelScores.h"
#include "CPU/Products/MicroKernel.h"
#include "CPU/Products/PackedValues.h"

#include <map>

using namespace mlir;

namespace attn::cpu {
namespace {

class RowLanes : public PanelScores {
public:
  RowLanes(Task &task, const Sweep &sweep, const Strip &block,
           const Expr &blockRows)
      : PanelScores(task, sweep, block, blockRows) {
    for (const tile::Reduction &sum : sweep.program.reductions) {
      if (!sum.values)
        continue;
      const AxisGroup &width = sweep.widthOf(sum);
      if (!sum.isTransposed) {
        // Pairing rounds the weights in place, so no other sum may need them.
        tileValues.try_emplace(&sum, task, sweep, sum.values, width, block,
                               sweep.values &&
                                   sweep.takesPairs(sum.contraction));
        continue;
      }
      Expr stride = roundUp(width.size, tiles.panel);
      Tile &packed = blockValues[&sum] =
          task.scratch(task.b.getF32Type(), blockRows * stride)
              .along(Role::Row, stride, block.begin)
              .along(Role::Width, 1);
      evaluateInto(task, sweep, sum.values, block, width, packed);
    }
  }

  void prepareTile(const Strip &tile, const Expr &isLast) override {
    PanelScores::prepareTile(tile, isLast);
    for (const auto &[sum, values] : tileValues)
      values.pack(tile);
  }

  void addProducts(const Patch &patch, const tile::Reduction &sum,
                   const Tile &sums, const Tile *rescale) override {
    Tile weights = getHome(patch, sum.term);
    auto add = [&](Point &at, const Expr &term) {
      at.update(sums, [&](const Expr &before) {
        return (rescale ? before * at.read(*rescale) : before) + term;
      });
    };
    if (sum.isTransposed)
      return addTransposed(patch, sum, weights, add);
    const PackedValues &values = tileValues.at(&sum);
    Strip columns = patch.columns;
    if (values.isPaired())
      columns =
          pairUp(task, weights, columns, patch.tile.begin, allLanes(patch));
    multiply(task, sweep,
             {sweep.widthOf(sum), patch.panel, columns,
              [&](const Strip &group) { return values.get(patch.tile, group); },
              weights, values.isPaired()},
             add, sweep.values ? &prefetches : nullptr);
  }

private:
  /// The same micro-kernel, with its lanes along the width. It broadcasts the
  /// weights, so they need no transposing.
  void addTransposed(const Patch &patch, const tile::Reduction &sum,
                     const Tile &weights,
                     function_ref<void(Point &, const Expr &)> add) {
    const AxisGroup &width = sweep.widthOf(sum);
    auto addTo = [&](const Strip &columns) {
      task.b.forRange(0, width.size, tiles.panel, [&](const Expr &first) {
        multiply(task, sweep,
                 {columns, Strip(width, first, tiles.panel), patch.panel,
                  [&](const Strip &) { return weights; }, blockValues.at(&sum)},
                 add);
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

  /// The values of each sum along the columns, and of each along the rows.
  std::map<const tile::Reduction *, PackedValues> tileValues;
  std::map<const tile::Reduction *, Tile> blockValues;
};

} // namespace

std::unique_ptr<Layout> createRowLanes(Task &task, const Sweep &sweep,
                                       const Strip &block,
                                       const Expr &blockRows) {
  return std::make_unique<RowLanes>(task, sweep, block, blockRows);
}

} // namespace attn::cpu
