// Lanes along the rows. Row statistics need no horizontal reductions, and both
// products share one micro-kernel over packed operands.

#include "CPU/Panels/PanelScores.h"
#include "CPU/Products/MicroKernel.h"
#include "CPU/Products/PackedValues.h"
#include "Codegen/Softmax.h"

using namespace mlir;

namespace attn::cpu {
namespace {

/// Whether a softmax's weights can be bf16, as its values and its results are.
bool mayRoundWeights(const Sweep &sweep, kernel::AccumulateOp consumer) {
  auto keepsMore = [&](kernel::StoreOp store) {
    return sweep.axes.varies(store.getValue(), Role::Width) &&
           !store.getValue().getType().isBF16();
  };
  return sweep.tiles.pairs && isWidenedBF16(consumer.getValue()) &&
         consumer.getCombiner() == kernel::Combiner::Softmax &&
         !consumer.getFactor() &&
         llvm::none_of(sweep.axes.getBody().getOps<kernel::StoreOp>(),
                       keepsMore);
}

class RowLanes : public Layout {
public:
  RowLanes(Task &task, const Sweep &sweep, kernel::AccumulateOp consumer,
           const Strip &block, const Expr &blockRows)
      : task(task), sweep(sweep), value(consumer.getValue()),
        scores(task, sweep,
               {consumer.getTerm(), consumer.getKeep(), consumer.getFactor()},
               consumer.getValue(), block, blockRows),
        scoresReplaceProducts(
            scores.mayOverwrite(0) &&
            !sweep.axes.uses<kernel::DotOp>(consumer.getFactor())) {
    if (consumer.getValue())
      values.emplace(task, sweep, consumer.getValue(), sweep.width, block,
                     mayRoundWeights(sweep, consumer));
    for (Tile &memory : scoreMemory)
      memory = scores.allocate();
    if (scoresReplaceProducts &&
        consumer.getCombiner() == kernel::Combiner::Softmax &&
        findUnfilledTerm(consumer) == sweep.dots.front().product)
      largest = task.scratch(task.b.getF32Type(), sweep.tiles.panel);
  }

  void prepareTile(const Strip &tile, const Expr &isLast) override {
    scores.prepareTile(tile, isLast);
    if (values)
      values->pack(tile);
  }

  Staged produce(const Patch &patch) override {
    return scores.produce(patch, getLargest(patch));
  }

  std::optional<Tile> getLargest(const Patch &patch) override {
    if (!largest.getBuffer())
      return std::nullopt;
    return largest.along(Role::Row, 1, patch.panel.begin);
  }

  void stage(const Patch &patch, Value root, ValueRange assumed,
             Staged &staged) override {
    scores.stage(patch, root, assumed, staged);
  }

  Tile getScores(const Patch &patch, unsigned which) override {
    if (which == 0 && scoresReplaceProducts)
      return scores.getProducts(0, patch);
    return scores.locate(scoreMemory[which], patch);
  }

  void forEachScore(const Patch &patch, const Staged &staged, bool isShort,
                    function_ref<void(Point &)> body) override {
    scores.forEachScore(patch, staged, isShort, body);
  }

  void consume(const Patch &patch, const Tile &weights, const Tile &sums,
               const Tile *rescale) override {
    Strip columns = patch.columns;
    if (values->isPaired())
      columns = pairUp(task, weights, columns, patch.tile.begin,
                       scores.allLanes(patch));
    multiply(
        task, sweep,
        {sweep.width, patch.panel, columns,
         [&](const Strip &group) { return values->get(patch.tile, group); },
         weights, values->isPaired()},
        [&](Point &at, const Expr &sum) {
          at.update(sums, [&](const Expr &before) {
            return (rescale ? before * at.read(*rescale) : before) + sum;
          });
        },
        &scores.getPrefetches());
  }

  void forEachProduct(const Patch &patch,
                      function_ref<void(Point &, const Expr &)> body) override {
    task.generic({{sweep.width, scores.allLanes(patch), patch.columns},
                  Role::Row,
                  sweep.tiles.panel},
                 [&](Point &at) { body(at, at[value]); });
  }

private:
  Task &task;
  const Sweep &sweep;
  Value value;
  PanelScores scores;
  bool scoresReplaceProducts;
  std::optional<PackedValues> values;
  Tile scoreMemory[2], largest;
};

} // namespace

std::unique_ptr<Layout> createRowLanes(Task &task, const Sweep &sweep,
                                       kernel::AccumulateOp consumer,
                                       const Strip &block,
                                       const Expr &blockRows) {
  return std::make_unique<RowLanes>(task, sweep, consumer, block, blockRows);
}

} // namespace attn::cpu
