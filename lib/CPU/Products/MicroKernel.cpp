#include "CPU/Products/MicroKernel.h"

using namespace mlir;

namespace attn::cpu {

void forEachGroupSize(const Expr &count, int64_t largest,
                      function_ref<void(Expr, Expr, int64_t)> body) {
  assert(largest > 0 && "this kernel has no register blocks");
  std::optional<int64_t> known = count.getConstant();
  if (!known) {
    body(0, count, largest);
  } else if (*known > 0) {
    // Groups of nearly equal size, so that none is too small to hide latency.
    int64_t groups = llvm::divideCeilSigned(*known, largest);
    int64_t size = *known / groups, border = *known % groups * (size + 1);
    if (border > 0)
      body(0, border, size + 1);
    body(border, count, size);
  }
}

void forEachGroup(Emitter &b, const Strip &whole, int64_t largest,
                  function_ref<void(const Strip &)> body) {
  forEachGroupSize(whole.count, largest,
                   [&](Expr begin, Expr end, int64_t size) {
                     b.forRange(begin, end, size, [&](const Expr &first) {
                       body(Strip(*whole.group, whole.begin + first, size));
                     });
                   });
}

void multiply(Task &task, const Sweep &sweep, const Product &product,
              function_ref<void(Point &, const Expr &)> finish,
              bool prefetches) {
  Emitter &b = task.b;
  const Tiles &tiles = sweep.tiles;
  const Strip &m = product.m, &n = product.panel, &k = product.k;
  assert(n.count.getConstant() <= tiles.panel && "n must fit in one panel");
  Type index = b.getIndexType(), real = b.getRealType();
  int64_t usualK = k.count.getConstant().value_or(
      k.getRole() == Role::Column  ? tiles.columns
      : k.getRole() == Role::Depth ? tiles.depthBlock
                                   : 0);
  auto op = ContractOp::create(
      b, b.value(m.count), b.value(n.count), b.value(k.count),
      product.isPaired ? b.getBF16Type() : real, real,
      product.panelOperand.view(b, {k, n.withCount(tiles.panel)}),
      {tiles.group, tiles.panel}, /*tail=*/nullptr, tiles.steps, usualK,
      /*queue=*/nullptr, /*next=*/nullptr, /*pieces=*/nullptr);
  if (tiles.tail > 0)
    op.setTail({{tiles.widestGroup(), tiles.tail}});
  if (QueueOp queue = sweep.queue; queue && prefetches) {
    op.getQueueMutable().assign(queue.getQueue());
    op.getNextMutable().assign(queue.getNext());
    op.setPieces({{queue.getEntriesAttr().getInt(), queue.getBytes().front()}});
  }

  OpBuilder::InsertionGuard guard(b);
  auto enter = [&](Region &region, ArrayRef<Type> types) {
    b.createBlock(&region, {}, types, SmallVector(types.size(), b.getLoc()));
    return Strip(*m.group, m.begin + b(region.getArgument(0)),
                 b(region.getArgument(1)));
  };
  Strip group = enter(op.getLhs(), {index, index});
  YieldLhsOp::create(b, product.broadcast(group).view(b, {group, k}));

  Region &epilogue = op.getEpilogue();
  group = enter(epilogue, {index, index, index,
                           MemRefType::get(ShapedType::kDynamic, real)});
  Strip lanes = n.withCount(b(epilogue.getArgument(2)));
  Tile sums = Tile(epilogue.getArgument(3))
                  .along(m.getRole(), lanes.count, group.begin)
                  .along(n.getRole(), 1, n.begin);
  task.generic({{lanes, group}, n.getRole(), tiles.panel},
               [&](Point &at) { finish(at, at.read(sums)); });
}

} // namespace attn::cpu
