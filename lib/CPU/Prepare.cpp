#include "CPU/Prepare.h"

#include "CPU/Lanes.h"
#include "CPU/Prefetch.h"
#include "attn/abi.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace attn::cpu {

/// `dot(x, y) * c` becomes `dot(x * c, y)`, since rows are packed only once.
static void scaleRowsInstead(Sweep::Dot &dot) {
  auto op = dot.product.getDefiningOp<kernel::DotOp>();
  auto product =
      op->hasOneUse() ? dyn_cast<arith::MulFOp>(*op->user_begin()) : nullptr;
  APFloat scale(0.0F);
  if (!product || !matchPattern(product.getRhs(), m_ConstantFloat(&scale)))
    return;
  // A large scale could make a row overflow, and a tiny one flush it to zero.
  float magnitude = std::abs(scale.convertToFloat());
  if (std::isnan(magnitude) || magnitude > 1 || magnitude < 0x1p-16F)
    return;
  if (dot.isPaired && scale.getExactLog2Abs() == INT_MIN)
    return;
  Emitter b(op.getLoc(), op);
  dot.row = (b(dot.row) * scale.convertToDouble()).getValue();
  op.getRowMutable().assign(dot.row);
  product.replaceAllUsesWith(dot.product);
  product.erase();
}

/// Gives `load` one index, made of a part that stays the same along `along` and
/// a part that does not. The first can then be found once for each column.
static void flattenAddress(Sweep &sweep, kernel::LoadOp load,
                           const AxisGroup &along) {
  const kernel::Axes &axes = sweep.axes;
  Emitter b(load.getLoc(), load);
  FlatMemory memory(sweep.b, load.getMemref());
  Expr start = b(b.value(memory.offset)), rest = 0;
  for (auto [index, stride] : llvm::zip(load.getIndices(), memory.strides)) {
    Expr &part = axes.varies(index, along.role) ? rest : start;
    part = part + b(index) * stride;
  }
  // A column that must not be read reads an input's first instead, which saves
  // a branch for each vector. Even an empty input has room for a short one.
  constexpr int64_t longest = ATTN_EMPTY_BYTES / sizeof(int64_t);
  std::optional<int64_t> length = along.size.getConstant();
  if (Value guard = load.getGuard();
      guard && !axes.varies(guard, along.role) &&
      isa<BlockArgument>(load.getMemref()) && along.axes.size() == 1 &&
      load.getIndices().back() == along.axes.front() && length &&
      *length <= longest) {
    start = select(b(guard), start, 0);
    load.getGuardMutable().clear();
  }
  load.getMemrefMutable().assign(memory.buffer);
  load.getIndicesMutable().assign(b.value(start + rest));
}

void prepareBody(Sweep &sweep, Value values) {
  for (Sweep::Dot &dot : sweep.dots)
    scaleRowsInstead(dot);
  if (sweep.tiles.rowLanes)
    return sweep.narrow.addTwins();
  auto flatten = [&](Value operand, const AxisGroup &along) {
    for (kernel::LoadOp load :
         findStreamedLoads(sweep, operand, Role::Column, along))
      flattenAddress(sweep, load, along);
  };
  for (const Sweep::Dot &dot : sweep.dots)
    flatten(dot.column, dot.depth);
  flatten(values, sweep.width);
}

} // namespace attn::cpu
