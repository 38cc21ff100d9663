#include "Codegen/Emitter.h"
#include "Tile/TileProgram.h"
#include "Tiling/Passes.h"

using namespace mlir;

namespace attn::tiling {

#define GEN_PASS_DEF_GUARDPRODUCTS
#include "Tiling/Passes.h.inc"

/// The total of a product's weights, if the walk has it. Where that is NaN a
/// weight was, and walking again would change nothing.
static Value findTotal(const tile::TileProgram &program,
                       const tile::Reduction &product) {
  Value total;
  program.axes.walkBack(product.term, [&](Value part) {
    for (const tile::Reduction &sum : program.reductions)
      if (sum.term == part && !sum.values &&
          sum.kind == arith::AtomicRMWKind::addf)
        total = sum.result;
    return !total;
  });
  return total;
}

static void guardProducts(tile::WalkOp walk) {
  tile::TileProgram program(cast<kernel::SweepOp>(walk->getParentOp()));
  // What a walk has added to other rows' sums or to memory cannot be taken
  // back.
  if (!program.effects.empty() || program.sumsRows())
    return;
  Emitter b(walk.getLoc(), walk.getContext());
  b.setInsertionPointAfter(walk);
  for (const tile::Reduction &sum : program.reductions) {
    if (!sum.where || sum.redo)
      continue;
    Value total = findTotal(program, sum);
    tile::RedoOp::create(
        b, total ? equal(b(total), b(total)).getValue() : Value(), sum.result);
  }
}

namespace {

struct GuardProductsPass : impl::GuardProductsBase<GuardProductsPass> {
  void runOnOperation() override { getOperation().walk(guardProducts); }
};

} // namespace

} // namespace attn::tiling
