#ifndef ATTN_CPU_PRODUCTS_MICROKERNEL_H
#define ATTN_CPU_PRODUCTS_MICROKERNEL_H

#include "CPU/Prefetch/PrefetchStack.h"

namespace attn::cpu {

/// Cuts `whole` into groups of a constant size, up to `largest`. A count that
/// is not constant is rounded up to whole groups.
void forEachGroup(Emitter &b, const Strip &whole, int64_t largest,
                  llvm::function_ref<void(const Strip &)> body);

/// A product of packed operands, with lanes along `panel`.
struct Product {
  /// `k` is summed away, and must not be empty.
  Strip m, panel, k;
  /// The operand that is broadcast, for each group of `m`.
  llvm::function_ref<Tile(const Strip &)> broadcast;
  Tile panelOperand;
  /// Whether each element is a pair, as `pairUp` makes them.
  bool isPaired = false;
};

/// Makes a product one register block at a time, and hands each element of it
/// to `finish`.
void multiply(Task &task, const Sweep &sweep, const Product &product,
              llvm::function_ref<void(Point &, const Expr &)> finish,
              const PrefetchStack *prefetches = nullptr);

} // namespace attn::cpu

#endif // ATTN_CPU_PRODUCTS_MICROKERNEL_H
