#include "Codegen/Math.h"
#include "Tile/TileProgram.h"
#include "Tiling/Passes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace attn::tiling {

#define GEN_PASS_DEF_SKIPDEADTILES
#include "Tiling/Passes.h.inc"

/// Whether `x` compares products, or looks for one number among the floats that
/// an earlier kernel stored.
static bool testsScores(const kernel::AxisInfo &axes, Value x) {
  if (auto negation = x.getDefiningOp<arith::XOrIOp>())
    x = negation.getLhs();
  auto test = x.getDefiningOp<arith::CmpFOp>();
  if (!test)
    return false;
  bool isEquality = test.getPredicate() == arith::CmpFPredicate::OEQ ||
                    test.getPredicate() == arith::CmpFPredicate::UNE;
  return axes.anyBehind(x, [&](Value part) {
    auto load = part.getDefiningOp<kernel::LoadOp>();
    return part.getDefiningOp<kernel::DotOp>() ||
           (isEquality && load && load.getMemref().getDefiningOp() &&
            isa<FloatType>(load.getType()) &&
            isa<scf::ForOp>(axes.getKernel()->getParentOp()));
  });
}

/// Tiles are classified before they have scores, so a test of those would leave
/// none full. Gives the rest of a predicate, or null.
static Value dropTestsOfScores(const kernel::AxisInfo &axes, Value keep,
                               int levels = 8) {
  if (!keep || testsScores(axes, keep))
    return {};
  Operation *op = keep.getDefiningOp();
  if (levels == 0 || !isa_and_nonnull<arith::AndIOp, arith::OrIOp>(op))
    return keep;
  Value x = dropTestsOfScores(axes, op->getOperand(0), levels - 1),
        y = dropTestsOfScores(axes, op->getOperand(1), levels - 1);
  if (!x || !y)
    return isa<arith::OrIOp>(op) ? keep : x ? x : y;
  if (x == op->getOperand(0) && y == op->getOperand(1))
    return keep;
  return Emitter(op->getLoc(), op).repeat(op, {x, y});
}

/// For each sum, or failing those each effect, where it has work. Null stands
/// for everywhere.
static SetVector<Value> findLivePredicates(const kernel::AxisInfo &axes) {
  SmallVector<Operation *> sums = axes.getSums();
  SetVector<Value> live;
  for (Operation *op : sums.empty() ? axes.getOps() : sums)
    llvm::TypeSwitch<Operation *>(op)
        .Case([&](kernel::AccumulateOp sum) {
          live.insert(dropTestsOfScores(axes, sum.getKeep()));
        })
        .Case([&](kernel::CheckOp check) { live.insert(check.getFailed()); })
        .Case([&](kernel::ScatterAddOp scatter) {
          live.insert(dropTestsOfScores(axes, scatter.getGuard()));
        })
        .Case([&](kernel::StoreOp store) { live.insert(store.getGuard()); });
  return live;
}

/// If a softmax's scores are `select(unfilled, x, c)` for a very low constant,
/// gives `unfilled`, and has the rows redone in which the fill has a weight.
static Value skipFills(Emitter &b, kernel::AccumulateOp sum) {
  auto choice = sum.getTerm().getDefiningOp<arith::SelectOp>();
  APFloat constant(0.0F);
  if (sum.getCombiner() != kernel::Combiner::Softmax || !choice ||
      !matchPattern(choice.getFalseValue(), m_ConstantFloat(&constant)) ||
      !(constant.convertToDouble() <= lowFill))
    return {};
  if (constant.isFinite()) {
    double underflow = choice.getType().isF64() ? -750 : -110;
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
