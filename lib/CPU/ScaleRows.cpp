#include "CPU/Passes.h"
#include "CPU/Tiles.h"
#include "Codegen/Rounding.h"
#include "Tile/TileOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace attn::cpu {

#define GEN_PASS_DEF_SCALEROWS
#include "CPU/Passes.h.inc"

/// A scale on the rows would round differently in a sweep with other rows. On
/// each finished sum it changes no bit, and still spares a pass over the tile.
static void scaleSums(tile::ContractOp op, arith::MulFOp product,
                      const APFloat &scale) {
  op->setDiscardableAttr(scaleName, FloatAttr::get(op.getType(), scale));
  for (Operation *user : llvm::to_vector(product->getUsers()))
    if (isa<arith::AddFOp>(user) &&
        lookThroughRounding(user->getResult(0)) == product) {
      user->replaceAllUsesWith(op);
      user->erase();
    }
  product.replaceAllUsesWith(op.getResult());
  product.erase();
}

static void scaleRows(tile::ContractOp op) {
  auto walk = op->getParentOfType<tile::WalkOp>();
  auto product =
      op->hasOneUse() ? dyn_cast<arith::MulFOp>(*op->user_begin()) : nullptr;
  APFloat scale(0.0F);
  if (!walk || !product ||
      !matchPattern(product.getRhs(), m_ConstantFloat(&scale)))
    return;
  if (op.getOrdered())
    return scaleSums(op, product, scale);
  // Stored products may pack their rows again for each tile.
  if (walk.getInits().empty() &&
      walk.getUpdate().getOps<kernel::ScatterAddOp>().empty())
    return;
  // A large scale could make a row overflow, and a tiny one flush it to zero.
  double magnitude = std::abs(scale.convertToDouble());
  if (std::isnan(magnitude) || magnitude > 1 || magnitude < 0x1p-16F)
    return;
  // Only a power of two leaves a bf16 row in bf16.
  if (scale.getExactLog2Abs() == INT_MIN || !op.getLhsType().isBF16()) {
    if (Tiles::read(walk->getParentOp()).pairs && op.getLhsType().isBF16() &&
        op.getRhsType().isBF16())
      return;
    op.setLhsType(op.getType());
  }
  Emitter b(op.getLoc(), op);
  op.getLhsMutable().assign(
      (b(op.getLhs()) * scale.convertToDouble()).getValue());
  product.replaceAllUsesWith(op.getResult());
  product.erase();
}

namespace {

struct ScaleRowsPass : impl::ScaleRowsBase<ScaleRowsPass> {
  void runOnOperation() override {
    for (kernel::SweepOp sweep :
         kernel::getKernels<kernel::SweepOp>(getOperation()))
      llvm::for_each(kernel::AxisInfo(sweep).getOps<tile::ContractOp>(),
                     scaleRows);
  }
};

} // namespace

} // namespace attn::cpu
