#include "CPU/Emit/Diagonals.h"
#include "CPU/Lowering/Lanes.h"
#include "CPU/Passes.h"
#include "CPU/Prefetch/Streams.h"
#include "attn/abi.h"

using namespace mlir;

namespace attn::cpu {

#define GEN_PASS_DEF_FLATTENADDRESSES
#include "CPU/Passes.h.inc"

/// Gives `load` one index, which is the sum of two parts. With `mayDropGuard`,
/// what must not be read reads an input's first elements instead, which saves a
/// branch.
static void setAddress(Emitter &b, kernel::LoadOp load,
                       const FlatMemory &memory, Expr guarded, const Expr &rest,
                       bool mayDropGuard) {
  if (Value guard = load.getGuard();
      guard && mayDropGuard && isa<BlockArgument>(load.getMemref())) {
    guarded = select(b(guard), guarded, 0);
    load.getGuardMutable().clear();
  }
  load.getMemrefMutable().assign(memory.buffer);
  load.getIndicesMutable().assign(b.value(guarded + rest));
}

/// Parts the address into what stays the same along `along` and what does not.
/// The first can then be found once for each column.
static void flattenStream(Sweep &sweep, kernel::LoadOp load,
                          const AxisGroup &along) {
  const kernel::AxisInfo &axes = sweep.axes;
  Emitter b(load.getLoc(), load);
  FlatMemory memory(sweep.b, load.getMemref());
  Expr start = b(b.value(memory.offset)), rest = 0;
  for (auto [index, stride] : llvm::zip(load.getIndices(), memory.strides)) {
    Expr &part = axes.varies(index, along.role) ? rest : start;
    part = part + b(index) * stride;
  }
  // Even an empty input has room for a short column.
  constexpr int64_t longest = ATTN_EMPTY_BYTES / sizeof(int64_t);
  bool isShort = along.axes.size() == 1 &&
                 load.getIndices().back() == along.axes.front() &&
                 along.size.getConstant().value_or(INT64_MAX) <= longest;
  setAddress(b, load, memory, start, rest,
             isShort && !axes.varies(load.getGuard(), along.role));
}

namespace {

/// An index as a sum of what varies along the rows and along the columns.
struct SplitIndex {
  Expr row, column;
};

} // namespace

static std::optional<SplitIndex> separate(Emitter &b,
                                          const kernel::AxisInfo &axes,
                                          Value index, int levels = 8) {
  if (!axes.isMatrix(index)) {
    Expr whole = b.toIndex(b(index)), zero = b.constant(0, {});
    return axes.varies(index, Role::Row) ? SplitIndex{whole, zero}
                                         : SplitIndex{zero, whole};
  }
  Operation *op = index.getDefiningOp();
  if (levels == 0 ||
      !isa<arith::IndexCastOp, arith::AddIOp, arith::SubIOp, arith::MulIOp>(
          op) ||
      op->getOperand(0).getType().isInteger(32))
    return std::nullopt;
  std::optional<SplitIndex> x =
      separate(b, axes, op->getOperand(0), levels - 1);
  if (!x || isa<arith::IndexCastOp>(op))
    return x;
  std::optional<SplitIndex> y =
      separate(b, axes, op->getOperand(1), levels - 1);
  if (!y || (isa<arith::MulIOp>(op) && !axes.isUniform(op->getOperand(1))))
    return std::nullopt;
  if (isa<arith::MulIOp>(op))
    return SplitIndex{x->row * y->column, x->column * y->column};
  return isa<arith::AddIOp>(op)
             ? SplitIndex{x->row + y->row, x->column + y->column}
             : SplitIndex{x->row - y->row, x->column - y->column};
}

/// Leaves a gather one addition for each score, if its address is a row's part
/// plus a column's, as in a table of relative positions.
static void flattenGather(Sweep &sweep, kernel::LoadOp load) {
  const kernel::AxisInfo &axes = sweep.axes;
  if (!isa<FloatType>(load.getType()) || !axes.isMatrix(load) ||
      axes.varies(load, Role::Depth) || axes.varies(load, Role::Width) ||
      followsDiagonals(sweep.axes, load) ||
      followsMemory(axes, load, sweep.rows.axes.back()) ||
      followsMemory(axes, load, sweep.columns.axes.back()) ||
      !(axes.of(load) & axes.of(sweep.columns.axes.back())))
    return;
  Emitter b(load.getLoc(), load);
  FlatMemory memory(sweep.b, load.getMemref());
  SplitIndex address{b.constant(0, {}), b(b.value(memory.offset))};
  for (auto [index, stride] : llvm::zip(load.getIndices(), memory.strides)) {
    std::optional<SplitIndex> parts = separate(b, axes, index);
    if (!parts)
      return;
    address = {address.row + parts->row * stride,
               address.column + parts->column * stride};
  }
  setAddress(b, load, memory, address.row + address.column, 0,
             /*mayDropGuard=*/true);
}

static void flattenAddresses(Sweep &sweep) {
  if (sweep.tiles.rowLanes) {
    // The classifier reads a table wherever its indices and guard allow.
    DenseSet<Value> classified;
    sweep.axes.walkBack(sweep.program.predicates.getAll(), [&](Value part) {
      return classified.insert(part).second;
    });
    for (kernel::LoadOp load : sweep.axes.getOps<kernel::LoadOp>())
      if (!classified.contains(load))
        flattenGather(sweep, load);
    return;
  }
  auto flatten = [&](Value operand, const AxisGroup &along) {
    for (kernel::LoadOp load :
         findStreamedLoads(sweep, operand, Role::Column, along))
      flattenStream(sweep, load, along);
  };
  for (const Sweep::Dot &dot : sweep.dots)
    flatten(dot.column, dot.depth);
  flatten(sweep.values, sweep.width);
}

namespace {

struct FlattenAddressesPass : impl::FlattenAddressesBase<FlattenAddressesPass> {
  void runOnOperation() override {
    getOperation().walk([](BlockOp op) {
      Emitter b(op.getLoc(), op->getParentOfType<kernel::LaunchOp>());
      if (Sweep sweep(b, op); sweep.hasSums() && !sweep.tiles.direct)
        flattenAddresses(sweep);
    });
  }
};

} // namespace

} // namespace attn::cpu
