#ifndef ATTN_CPU_PRODUCTS_MICROKERNEL_H
#define ATTN_CPU_PRODUCTS_MICROKERNEL_H

#include "CPU/Emit/Sweep.h"

namespace attn::cpu {

/// Cuts `count` into groups of up to `largest`, and gives the range that those
/// of each size cover. A count that is not constant is rounded up to whole
/// groups.
void forEachGroupSize(
    const Expr &count, int64_t largest,
    llvm::function_ref<void(Expr begin, Expr end, int64_t size)> body);
/// Loops over those groups.
void forEachGroup(Emitter &b, const Strip &whole, int64_t largest,
                  llvm::function_ref<void(const Strip &)> body);

/// A product of packed operands, with lanes along `panel`.
struct Product {
  /// `k` is summed away, and must not be empty.
  Strip m, panel, k;
  /// The operand that is broadcast, for a group of `m` of any size.
  llvm::function_ref<Tile(const Strip &)> broadcast;
  Tile panelOperand;
  /// Whether each element is a pair, as `pairUp` makes them.
  bool isPaired = false;
};

/// Emits a `cpu.contract` whose epilogue hands each element to `finish`.
void multiply(Task &task, const Sweep &sweep, const Product &product,
              llvm::function_ref<void(Point &, const Expr &)> finish,
              bool prefetches);

} // namespace attn::cpu

#endif // ATTN_CPU_PRODUCTS_MICROKERNEL_H
