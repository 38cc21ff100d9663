#include "Tile/TileProgram.h"
#include "Tiling/Passes.h"
#include "Tiling/Reducers.h"

using namespace mlir;

namespace attn::tiling {

#define GEN_PASS_DEF_TILESWEEPS
#include "Tiling/Passes.h.inc"

/// The ops of `block` that `isSeed` picks, and all that follow from them.
static SetVector<Operation *>
findDependents(Block &block, function_ref<bool(Operation *)> isSeed) {
  SetVector<Operation *> found;
  for (Operation &op : block)
    if (isSeed(&op) || llvm::any_of(op.getOperands(), [&](Value operand) {
          return found.contains(operand.getDefiningOp());
        }))
      found.insert(&op);
  return found;
}

/// Moves to the end of the sweep what needs the sums, and gives its first op.
static Block::iterator gatherFinish(Block &body) {
  bool hasSums = !body.getOps<kernel::AccumulateOp>().empty();
  auto finish = findDependents(body, [&](Operation *op) {
    return isa<kernel::AccumulateOp>(op) ||
           (hasSums && isa<kernel::StoreOp>(op));
  });
  for (Operation *op : finish)
    op->moveBefore(&body, body.end());
  return finish.empty() ? body.end() : finish.front()->getIterator();
}

/// Builds a walk with each reducer's states side by side.
static tile::WalkOp buildWalk(Emitter &b, ArrayRef<kernel::AccumulateOp> sums) {
  SmallVector<std::unique_ptr<Reducer>> reducers;
  SmallVector<Value> inits;
  SmallVector<size_t> counts;
  for (kernel::AccumulateOp sum : sums) {
    Reducer::States own =
        reducers.emplace_back(Reducer::create(b, sum))->init();
    inits.append(own);
    counts.push_back(own.size());
  }
  auto walk = tile::WalkOp::create(b, inits, /*parts=*/Value());

  // `step` gets a reducer and its share of each list of arguments.
  auto fill = [&](Region &region, size_t lists, auto step) {
    Block *block = b.createBlock(&region);
    for (size_t list = 0; list < lists; ++list)
      for (Value init : inits)
        block->addArgument(init.getType(), init.getLoc());
    ValueRange first = block->getArguments().take_front(inits.size()),
               last = block->getArguments().take_back(inits.size());
    SmallVector<Value> next;
    for (auto [reducer, count] : llvm::zip(reducers, counts))
      next.append(step(*reducer, first.slice(next.size(), count),
                       last.slice(next.size(), count)));
    tile::YieldOp::create(b, next);
  };
  fill(walk.getUpdate(), 1, [](Reducer &its, ValueRange before, ValueRange) {
    return its.update(before);
  });
  if (!inits.empty())
    fill(walk.getMerge(), 2, std::mem_fn(&Reducer::merge));

  b.setInsertionPointAfter(walk);
  ValueRange results = walk.getResults();
  for (auto [reducer, count] : llvm::zip(reducers, counts)) {
    reducer->finish(results.take_front(count));
    results = results.drop_front(count);
  }
  return walk;
}

static void replaceDotsAndStageScatters(Emitter &b,
                                        const kernel::AxisInfo &axes) {
  for (kernel::DotOp dot : axes.getOps<kernel::DotOp>()) {
    b.setInsertionPoint(dot);
    dot.replaceAllUsesWith(
        tile::ContractOp::create(
            b, dot.getRow(), dot.getColumn(), dot.getDepth(),
            /*state=*/{}, /*rescale=*/{}, /*where=*/{},
            getExactType(dot.getRow()), getExactType(dot.getColumn()),
            dot.getPrecisionAttr(), dot.getOrdered(), dot.getExchanged())
            .getResult());
    dot.erase();
  }
  // Staged like a sum's weights, the terms share their tile with those.
  for (kernel::ScatterAddOp scatter : axes.getOps<kernel::ScatterAddOp>()) {
    b.setInsertionPoint(scatter);
    Expr term = b(scatter.getValue());
    if (Value guard = scatter.getGuard())
      term = select(b(guard), term, 0.0);
    scatter.getValueMutable().assign(tile::StageOp::create(b, term.getValue()));
  }
}

/// Moves into the walk what must happen there, and what changes with the
/// columns. The rest stays ahead of it, to be computed once.
static void sinkIntoWalk(tile::WalkOp walk) {
  kernel::AxisInfo axes(walk->getParentOp());
  Block &update = walk.getUpdate().front();
  auto needed = findDependents(
      axes.getBody(),
      llvm::IsaPred<tile::ContractOp, tile::StageOp, tile::SkipOp,
                    kernel::StoreOp, kernel::CheckOp>);
  auto isInside = [&](Operation *op) { return walk->isProperAncestor(op); };
  for (Operation *next = walk->getPrevNode(); next;) {
    Operation *op = std::exchange(next, next->getPrevNode());
    if (needed.contains(op) ||
        ((axes.of(op->getResults()) & axes.of(kernel::Role::Column)) &&
         llvm::all_of(op->getUsers(), isInside)))
      op->moveBefore(&update.front());
  }
}

static void tileSweep(kernel::SweepOp sweep) {
  kernel::AxisInfo axes(sweep);
  Emitter b(sweep.getLoc(), sweep.getContext());
  SmallVector<kernel::AccumulateOp> sums = axes.getOps<kernel::AccumulateOp>();
  b.setInsertionPoint(sweep.getBody(), gatherFinish(*sweep.getBody()));
  tile::WalkOp walk = buildWalk(b, sums);
  for (kernel::AccumulateOp sum : sums)
    sum.erase();
  replaceDotsAndStageScatters(b, axes);
  sinkIntoWalk(walk);
  for (arith::ConstantOp constant : axes.getOps<arith::ConstantOp>())
    constant->moveBefore(sweep);
}

namespace {

struct TileSweepsPass : impl::TileSweepsBase<TileSweepsPass> {
  void runOnOperation() override {
    for (kernel::SweepOp sweep :
         kernel::getKernels<kernel::SweepOp>(getOperation()))
      if (!tile::isTiled(sweep))
        tileSweep(sweep);
  }
};

} // namespace

} // namespace attn::tiling
