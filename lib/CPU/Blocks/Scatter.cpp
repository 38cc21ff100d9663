#include "CPU/Blocks/Kernels.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace attn::cpu {

Scatter::Scatter(Emitter &b, const kernel::AxisInfo &axes,
                 kernel::ScatterAddOp op, const Tiles &tiles)
    : op(op), b(b), axes(axes), tiles(tiles), target(op.getMemref()) {
  auto loop = dyn_cast<scf::ForOp>(axes.getKernel()->getParentOp());
  if (loop && llvm::all_of(target.getUsers(), [&](Operation *user) {
        return user == op || !loop->isAncestor(user);
      }))
    blocks = loop;
  OpBuilder::InsertionGuard guard(b);
  if (blocks)
    b.setInsertionPoint(blocks);
  for (int64_t axis = 0; axis < op.getMemref().getType().getRank(); ++axis)
    elements = elements * b.make<memref::DimOp>(target, axis);
}

/// Whether `index` is a position in some axes, numbered as one from any start.
static bool collectDigits(const kernel::AxisInfo &axes, Value index,
                          SmallVector<Value> &digits) {
  if (axes.isAxis(index)) {
    digits.push_back(index);
    return true;
  }
  auto sum = index.getDefiningOp<arith::AddIOp>();
  if (sum && !axes.of(sum.getRhs()))
    return collectDigits(axes, sum.getLhs(), digits);
  auto outer = sum ? sum.getLhs().getDefiningOp<arith::MulIOp>() : nullptr;
  return outer && axes.isAxis(sum.getRhs()) &&
         outer.getRhs() == axes.getExtent(sum.getRhs()) &&
         collectDigits(axes, outer.getLhs(), digits) &&
         collectDigits(axes, sum.getRhs(), digits);
}

bool Scatter::separates(Value axis) const {
  return llvm::any_of(op.getIndices(), [&](Value index) {
    SmallVector<Value> digits;
    return collectDigits(axes, index, digits) &&
           llvm::is_contained(digits, axis);
  });
}

void Scatter::forEachStretch(
    const Expr &count, function_ref<void(Task &, const Loops &)> body) const {
  constexpr int64_t share = Tiles::pointsPerTask;
  Task::launch(b, axes, ceilDiv(count, share), [&](Task &task, Expr number) {
    AxisGroup flat(b, axes, Role::Batch, {});
    Strip own = Strip(flat, 0, count).part(number * share, share);
    body(task, {{own}, Role::Batch, tiles.lanes});
  });
}

void Scatter::clearCopies(const Expr &count) {
  OpBuilder::InsertionGuard guard(b);
  parts = b(b.value(count));
  if (blocks) {
    b.setInsertionPoint(blocks);
    parts = b(cloneOutOf(b, blocks->getRegion(0), parts.getValue()));
  }
  SmallVector<OpFoldResult> shape =
      memref::getMixedSizes(b, b.getLoc(), target);
  shape.insert(shape.begin(), b.value(parts));
  copies = memref::AllocOp::create(b, shape, b.getRealType());
  forEachStretch(parts * elements, [&](Task &task, const Loops &loops) {
    task.fill(loops, Tile(copies).along(Role::Batch, 1), 0);
  });
}

void Scatter::sumCopies() const {
  OpBuilder::InsertionGuard guard(b);
  if (blocks)
    b.setInsertionPointAfter(blocks);
  forEachStretch(elements, [&](Task &task, const Loops &loops) {
    b.forRange(0, parts, 1, [&](const Expr &part) {
      Tile copy = Tile(copies, part * elements).along(Role::Batch, 1);
      task.generic(loops, [&](Point &at) {
        Expr term = at.read(copy);
        at.update(Tile(target).along(Role::Batch, 1),
                  [&](const Expr &sum) { return sum + term; });
      });
    });
  });
}

void Scatter::redirect(const Expr &part) {
  SmallVector<Value> indices{b.value(part)};
  llvm::append_range(indices, op.getIndices());
  op.getMemrefMutable().assign(copies);
  op.getIndicesMutable().assign(indices);
}

} // namespace attn::cpu
