// The schedule for all GPUs. A step is one stretch of the depth for one tile,
// and the copies of later steps are under way while it is computed.

#include "GPU/Sweep/Accumulator.h"
#include "GPU/Sweep/Stages.h"

using namespace mlir;

namespace attn::gpu {
namespace {

class Lockstep {
public:
  Lockstep(Launch &launch, const GridSweep &sweep, const TileList &list)
      : launch(launch), sweep(sweep), b(sweep.b), tiles(sweep.tiles),
        list(list), isStepped(sweep.form.isStepped(tiles)),
        stages(launch, sweep), task(sweep, launch.block), walk(list.open(task)),
        scores(sweep, task) {}
  void emit();

private:
  ColumnTile getTile(const Expr &step) const {
    return sweep.decode(list.getEntry(walk, step / sweep.depthSteps));
  }
  Expr isLastOfTile(const Expr &step) const {
    return equal((step + 1) % sweep.depthSteps, 0);
  }
  auto fillSlot(const Expr &slot) const {
    return [this, slot](const Stage &stage, Thread &at, const TileAxis &lines,
                        const TileAxis &features) {
      stage.fill(at, slot, lines, features, launch.threads, /*isRolled=*/false);
    };
  }
  void load(const Expr &step);
  void addTiles(ArrayRef<Value> sums, ArrayRef<Value> terms);
  void multiplyDots(const Expr &slot);
  void compute(const Expr &step);

  Launch &launch;
  const GridSweep &sweep;
  Emitter &b;
  const GPUTiles &tiles;
  const TileList &list;
  bool isStepped;
  Stages stages;
  BlockTask task;
  TileList::Walk walk;
  ScoreTile scores;
  std::optional<Accumulator> accumulator;
};

void Lockstep::load(const Expr &step) {
  auto fill = fillSlot(step % tiles.stages);
  ColumnTile tile = getTile(step);
  if (isStepped)
    stages.loadRows(task, step % sweep.depthSteps, fill);
  stages.loadColumns(task, tile, step % sweep.depthSteps, fill);
  b.ifThen(isLastOfTile(step), [&] { stages.loadValues(task, tile, fill); });
}

/// Null tiles are left out.
void Lockstep::addTiles(ArrayRef<Value> sums, ArrayRef<Value> terms) {
  TileElement::forEach(task.at, {scores.layout}, [&](TileElement &at) {
    for (auto [sum, term] : llvm::zip(sums, terms))
      if (term)
        at.write(sum, at.read(sum) + at.read(term));
  });
}

void Lockstep::multiplyDots(const Expr &slot) {
  ArrayRef<Form::DotProduct> dots = sweep.form.dots;
  ArrayRef<Value> products = scores.getProducts();
  Expr rowSlot = isStepped ? slot : 0;
  auto allocate = [&] {
    return allocateTile(b, scores.layout, b.getF32Type());
  };
  auto multiplyInto = [&](ArrayRef<Value> sums, bool startsAtZero) {
    auto given = llvm::filter_to_vector(
        sums, [](Value x) -> bool { return x != nullptr; });
    if (given.empty())
      return false;
    stages.startDots(rowSlot, slot, sums, startsAtZero);
    waitForProducts(sweep, given);
    return true;
  };

  // Tensor cores round towards zero, which would add up over the steps.
  SmallVector<Value> direct(dots.size()), added(dots.size());
  for (auto [number, dot] : llvm::enumerate(dots)) {
    if (dot.precision < fullPrecision || (!isStepped && !dot.sumsApart()))
      direct[number] = products[number];
    else if (!dot.sumsApart())
      added[number] = allocate();
  }
  multiplyInto(direct, /*startsAtZero=*/!isStepped);
  if (multiplyInto(added, /*startsAtZero=*/true))
    addTiles(products, added);

  for (int64_t first = 0;; first += instructionDepth) {
    SmallVector<Value> sums, terms, started;
    for (auto [number, dot] : llvm::enumerate(dots)) {
      if (!dot.sumsApart() || first >= sweep.form.getTileDepth(dot, tiles))
        continue;
      bool isDirect = first == 0 && !isStepped;
      started.push_back(isDirect ? products[number] : allocate());
      stages.startDot(number, rowSlot, slot, started.back(),
                      /*startsAtZero=*/true, first);
      if (!isDirect) {
        sums.push_back(products[number]);
        terms.push_back(started.back());
      }
    }
    if (started.empty())
      return;
    closeProducts(sweep);
    waitForProducts(sweep, started);
    if (!sums.empty())
      addTiles(sums, terms);
  }
}

void Lockstep::compute(const Expr &step) {
  Expr slot = step % tiles.stages;
  ColumnTile tile = getTile(step);
  multiplyDots(slot);
  if (!accumulator)
    return;
  b.ifThen(isLastOfTile(step), [&] {
    accumulator->weigh(tile);
    accumulator->rescale();
    accumulator->roundWeights();
    accumulator->startProducts(
        [&](size_t consumer) { return stages.getValues(consumer, slot); });
    accumulator->finishProducts();
    if (isStepped)
      for (Value product : scores.getProducts())
        fillTile(b, product, 0);
  });
}

void Lockstep::emit() {
  if (sweep.form.accumulates())
    accumulator.emplace(sweep, task, scores);
  if (!isStepped)
    stages.loadRows(task, 0, fillSlot(0));
  for (Value product : scores.getProducts())
    fillTile(b, product, 0);

  Expr steps = walk.count * sweep.depthSteps;
  int64_t ahead = tiles.stages - 1;
  b.forRange(0, steps + ahead, 1, [&](const Expr &step) {
    waitForFetches(b, ahead - 1);
    if (tiles.wgmma && !sweep.form.isAllCopied())
      fenceForAsyncReaders(b);
    syncBlock(b);
    b.ifThen(step < steps, [&] { load(step); });
    commitFetches(b);
    b.ifThen(step >= ahead, [&] { compute(step - ahead); });
  });
  waitForFetches(b, 0);

  if (accumulator)
    return accumulator->finish(launch.block, list);
  b.ifThen(walk.count > 0, [&] {
    scores.forEach(getTile(0), /*isWhole=*/false,
                   [](TileElement &at) { at.performEffects(); });
  });
}

} // namespace

void lowerInLockstep(const GridSweep &sweep, const TileList &list) {
  Launch launch(sweep.b, sweep.limit(BlockTask::count(sweep)),
                sweep.tiles.warps * warpSize, sweep.tiles.residents);
  Lockstep(launch, sweep, list).emit();
}

} // namespace attn::gpu
