#ifndef ATTN_CPU_PREFETCH_PREFETCHSTACK_H
#define ATTN_CPU_PREFETCH_PREFETCHSTACK_H

#include "CPU/CPUOps.h"
#include "CPU/Prefetch/Streams.h"

namespace attn::cpu {

/// Pieces of memory that are needed soon, the most urgent on top. Each trip of
/// a micro-kernel prefetches a few cache lines of them: a processor drops most
/// of a longer burst, or stalls on it.
class PrefetchStack {
public:
  PrefetchStack(Task &task, const Sweep &sweep, const Streams &lower,
                const Streams &upper);

  /// Starts again with just these lines of the lower streams.
  void setLower(const Streams::Lines &some) const;
  /// Puts these lines of the upper streams on top, in place of earlier ones.
  void setUpper(const Streams::Lines &some) const;

  /// Has the register blocks of `product` prefetch from this stack.
  void attachTo(ContractOp product) const;

private:
  int64_t countPieces(const Streams &streams) const;
  void push(const Streams &streams, const Streams::Lines &some,
            const Expr &onto) const;

  Task &task;
  Streams lower, upper;
  /// Zero if there are no streams.
  int64_t pieceBytes = 0;
  /// The stack grows down from this entry, where prefetching comes to rest.
  int64_t bottom = 0;
  Tile entries;
  /// Positions as in cpu.prefetch.
  Variable top, topOfLower;
};

} // namespace attn::cpu

#endif // ATTN_CPU_PREFETCH_PREFETCHSTACK_H
