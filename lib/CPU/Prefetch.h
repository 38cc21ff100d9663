#ifndef ATTN_CPU_PREFETCH_H
#define ATTN_CPU_PREFETCH_H

#include "CPU/Sweep.h"

namespace attn::cpu {

/// The loads behind a column operand that read each column as one stretch of
/// memory along `along`.
llvm::SmallVector<kernel::LoadOp> findStreamedLoads(const Sweep &sweep,
                                                    mlir::Value operand,
                                                    const AxisGroup &along);

/// A queue of the cache lines that the next tile's operands lie in. The loops
/// that work on this tile take a few at a time, since a burst of prefetches
/// stalls as long as the loads that it is meant to hide.
class Lookahead {
public:
  /// Lines are repeated if there are too few to last for `takesPerColumn`.
  Lookahead(Task &task, const Sweep &sweep, mlir::Value values = {},
            int64_t takesPerColumn = 1);

  int64_t getLinesPerColumn() const { return linesPerColumn; }
  void fillAfter(const Strip &tile) const;
  /// Prefetches one column's lines, if any are left.
  void takeColumn() const;

  /// For innermost loops, which cannot afford to test. After each `rewindToEnd`
  /// they may take up to `slack` times a tile's lines.
  static constexpr int64_t slack = 3;
  void rewindToEnd() const;
  void take(int64_t lines) const;

private:
  struct Stream {
    kernel::LoadOp load;
    mlir::Value axis;
    int64_t lines;
  };

  Task &task;
  const Sweep &sweep;
  llvm::SmallVector<Stream> streams;
  int64_t linesPerColumn = 0, repeats = 1;
  Tile queue;
  Variable next, end;
};

} // namespace attn::cpu

#endif // ATTN_CPU_PREFETCH_H
