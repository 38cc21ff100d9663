#include "Codegen/Math.h"
#include "Tile/TileProgram.h"
#include "Tiling/Passes.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace attn::tiling {

#define GEN_PASS_DEF_SKIPDEADTILES
#include "Tiling/Passes.h.inc"

/// Tiles are classified before they have products, so a test of those would
/// leave none full. Gives the rest of a predicate, or null.
static Value dropTestsOfProducts(const kernel::AxisInfo &axes, Value keep) {
  auto testsProducts = [&](Value x) {
    if (auto negation = x.getDefiningOp<arith::XOrIOp>())
      x = negation.getLhs();
    return x.getDefiningOp<arith::CmpFOp>() && axes.uses<kernel::DotOp>(x);
  };
  if (!keep || testsProducts(keep))
    return {};
  auto both = keep.getDefiningOp<arith::AndIOp>();
  for (int side = 0; both && side < 2; ++side)
    if (testsProducts(both->getOperand(side)))
      return dropTestsOfProducts(axes, both->getOperand(1 - side));
  return keep;
}

/// For each sum, or failing those each effect, where it has work. Null stands
/// for everywhere.
static SetVector<Value> findLivePredicates(const kernel::AxisInfo &axes) {
  SmallVector<Operation *> sums = axes.getSums();
  SetVector<Value> live;
  for (Operation *op : sums.empty() ? axes.getOps() : sums)
    llvm::TypeSwitch<Operation *>(op)
        .Case([&](kernel::AccumulateOp sum) {
          live.insert(dropTestsOfProducts(axes, sum.getKeep()));
        })
        .Case([&](kernel::CheckOp check) { live.insert(check.getFailed()); })
        .Case<kernel::ScatterAddOp, kernel::StoreOp>(
            [&](auto write) { live.insert(write.getGuard()); });
  return live;
}

/// If a softmax's scores are `select(unfilled, x, c)` for a very low constant,
/// gives `unfilled`, and has the rows redone in which the fill has a weight.
static Value skipFills(Emitter &b, kernel::AccumulateOp sum) {
  auto choice = sum.getTerm().getDefiningOp<arith::SelectOp>();
  APFloat constant(0.0F);
  if (sum.getCombiner() != kernel::Combiner::Softmax || !choice ||
      !matchPattern(choice.getFalseValue(), m_ConstantFloat(&constant)) ||
      !(constant.convertToFloat() <= lowFill))
    return {};
  if (constant.isFinite()) {
    constexpr double underflow = -110;
    Expr counts = !(constant.convertToDouble() - b(sum.getMax()) < underflow);
    tile::RedoOp::create(b, counts.getValue(), Value());
  }
  return choice.getCondition();
}

/// A condition outside which nothing that is stored needs the products.
static Value findWhereProductsAreStored(const kernel::AxisInfo &axes) {
  SmallVector<kernel::StoreOp> stores = axes.getOps<kernel::StoreOp>();
  if (stores.empty() || !axes.getSums().empty())
    return {};
  if (SetVector<Value> live = findLivePredicates(axes);
      live.size() > 1 || live[0])
    return live.size() == 1 ? live[0] : Value();
  if (stores.size() > 1)
    return {};
  Value stored = stores[0].getValue();
  if (auto rounding = stored.getDefiningOp<arith::TruncFOp>())
    stored = rounding.getIn();
  auto choice = stored.getDefiningOp<arith::SelectOp>();
  if (!choice || axes.uses<kernel::DotOp>(choice.getFalseValue()))
    return {};
  return choice.getCondition();
}

static void skipDeadTiles(kernel::SweepOp sweep) {
  kernel::AxisInfo axes(sweep);
  Emitter b(sweep.getLoc(), sweep);
  SmallVector<Value> live = findLivePredicates(axes).takeVector();
  // Beside a sum with no predicate no tile is dead, but some are still full.
  if (Value *always = llvm::find(live, Value()); always != live.end()) {
    if (live.size() > 1 && !axes.getSums().empty())
      *always = b.value(true);
    else
      live.clear();
  }
  b.setInsertionPointToEnd(sweep.getBody());
  auto sums = axes.getOps<kernel::AccumulateOp>();
  Value unfilled = sums.size() == 1 ? skipFills(b, sums[0]) : Value();
  Value products = findWhereProductsAreStored(axes);
  if (!live.empty() || unfilled || products)
    tile::SkipOp::create(b, live, unfilled, products);
}

namespace {

struct SkipDeadTilesPass : impl::SkipDeadTilesBase<SkipDeadTilesPass> {
  void runOnOperation() override {
    for (kernel::SweepOp sweep :
         kernel::getKernels<kernel::SweepOp>(getOperation()))
      if (!tile::isTiled(sweep))
        skipDeadTiles(sweep);
  }
};

} // namespace

} // namespace attn::tiling
