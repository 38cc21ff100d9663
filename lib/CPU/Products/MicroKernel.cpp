#include "CPU/Products/MicroKernel.h"

using namespace mlir;

namespace attn::cpu {

void forEachGroup(Emitter &b, const Strip &whole, int64_t largest,
                  function_ref<void(const Strip &)> body) {
  auto emit = [&](const Expr &begin, const Expr &end, int64_t size) {
    b.forRange(begin, end, size, [&](const Expr &first) {
      body(Strip(*whole.group, first, size));
    });
  };
  std::optional<int64_t> count = whole.count.getConstant();
  if (!count) {
    emit(whole.begin, whole.end(), largest);
  } else if (*count > 0) {
    // Groups of nearly equal size, so that none is too small to hide latency.
    int64_t groups = llvm::divideCeilSigned(*count, largest);
    int64_t size = *count / groups;
    Expr border = whole.begin + *count % groups * (size + 1);
    if (*count % groups != 0)
      emit(whole.begin, border, size + 1);
    emit(border, whole.end(), size);
  }
}

/// Sets `sums`, which is one register block.
static void multiplyBlock(Task &task, const Tiles &tiles,
                          const Product &product, const Strip &group,
                          const Strip &rows, const Tile &sums,
                          const PrefetchStack *prefetches) {
  const Strip &k = product.k;
  // Branch predictors foresee the end of a loop of up to this many trips.
  constexpr int64_t predictable = 32;
  int64_t usual = k.count.getConstant().value_or(
      k.getRole() == Role::Column  ? tiles.columns
      : k.getRole() == Role::Depth ? tiles.depthBlock
                                   : 0);
  int64_t steps =
      std::clamp<int64_t>(llvm::divideCeilSigned(usual, predictable),
                          std::min<int64_t>(2, tiles.steps), tiles.steps);
  Tile broadcast = product.broadcast(group);
  Loops loops{{group, rows},
              rows.getRole(),
              rows.count.getConstant().value_or(0),
              {group.getRole()}};

  Emitter &b = task.b;
  auto add = [&](const Strip &some, int64_t unrolled) {
    if (!product.isPaired)
      return task.matmul(group, rows, some, broadcast, product.panelOperand,
                         sums, unrolled);
    Loops paired = loops;
    paired.strips.push_back(some);
    paired.steps = unrolled;
    task.generic(paired, [&](Point &at) {
      Expr x = at.read(broadcast), y = at.read(product.panelOperand);
      at.update(sums, [&](const Expr &sum) {
        return b.make<kernel::PairDotOp>(sum.getValue(), y.getValue(),
                                         x.getValue());
      });
    });
  };

  Strip rest = k;
  if (product.isPaired) {
    task.fill(loops, sums, 0);
  } else {
    // Starting from a product, not from zeros, lets the last block's stores
    // drain behind this one's arithmetic.
    Loops first = loops;
    first.strips.push_back(k.withCount(1));
    task.generic(first, [&](Point &at) {
      at.write(sums, at.read(broadcast) * at.read(product.panelOperand));
    });
    rest = Strip(*k.group, k.begin + 1, k.count - 1);
  }
  if (!prefetches)
    return add(rest, steps);

  std::function<void()> prefetch = prefetches->share(usual / steps, steps);
  Expr bulk = rest.count / steps * steps;
  b.forRange(0, bulk, steps, [&](const Expr &offset) {
    prefetch();
    add(Strip(*k.group, rest.begin + offset, steps), steps);
  });
  add(Strip(*k.group, rest.begin + bulk, rest.count - bulk), 1);
}

void multiply(Task &task, const Sweep &sweep, const Product &product,
              function_ref<void(Point &, const Expr &)> finish,
              const PrefetchStack *prefetches) {
  const Tiles &tiles = sweep.tiles;
  sweep.withWholePanel(product.panel, [&](const Strip &rows) {
    int64_t lanes = rows.count.getConstant().value_or(0);
    int64_t largest = lanes == tiles.tail ? tiles.widestGroup() : tiles.group;
    forEachGroup(task.b, product.m, largest, [&](const Strip &group) {
      Tile sums = task.registers(task.b.getF32Type(),
                                 group.count.getConstant().value_or(0) * lanes)
                      .along(group.getRole(), lanes, group.begin)
                      .along(rows.getRole(), 1, rows.begin);
      multiplyBlock(task, tiles, product, group, rows, sums, prefetches);
      // Steps, unlike unrolled roles, may be reduced over.
      task.generic({{rows, group},
                    rows.getRole(),
                    lanes,
                    {},
                    group.count.getConstant().value_or(1)},
                   [&](Point &at) { finish(at, at.read(sums)); });
    });
  });
}

} // namespace attn::cpu
