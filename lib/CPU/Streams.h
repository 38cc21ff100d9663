#ifndef ATTN_CPU_PREFETCH_H
#define ATTN_CPU_PREFETCH_H

#include "CPU/Sweep.h"

namespace attn::cpu {

/// The loads behind an operand that read each of its `lines`, which are rows or
/// columns, as one stretch of memory along `along`.
llvm::SmallVector<kernel::LoadOp> findStreamedLoads(const Sweep &sweep,
                                                    mlir::Value operand,
                                                    Role lines,
                                                    const AxisGroup &along);

/// A queue of the memory that the next tile's columns, or the next panel's
/// rows, lie in. The loops that work on this one take a little at a time, since
/// a burst of prefetches stalls as long as the loads that it is meant to hide.
class Lookahead {
public:
  /// For the producers' column operands, and for `values`.
  static Lookahead ofColumns(Task &task, const Sweep &sweep,
                             mlir::Value values = {});
  /// For the producers' row operands, and for the results.
  static Lookahead ofRows(Task &task, const Sweep &sweep);

  /// For the part of each column that a block stores.
  static Lookahead ofStores(Task &task, const Sweep &sweep, const Strip &block);

  void fill(const Expr &batch, const Strip &some) const;
  /// Queues what follows a tile or a panel: more of the same, or if `isLast`,
  /// the start of the next block.
  void fillAfter(const Strip &current, const Expr &isLast) const;
  /// Prefetches some whole rows or columns, if any are left.
  void takeLines(const Expr &count) const;

  /// For innermost loops, which cannot afford to test. Prefetches about as much
  /// as a trip reads, which is `elements` of the queued operands, and moves on
  /// by that over 2^`slowness`.
  void takeLike(int64_t elements, const Expr &slowness) const;

  /// Whether the queue has any of a column operand's memory.
  bool covers(mlir::Value operand, const AxisGroup &along) const;

private:
  struct Stream {
    mlir::Value memref;
    mlir::ValueRange indices;
    /// Each stretch runs along `group`, for `length` elements from `first`.
    const AxisGroup *group;
    Expr first;
    int64_t length;
  };
  static void addStreams(const Sweep &sweep, mlir::Value operand, Role lines,
                         const AxisGroup &along,
                         llvm::SmallVectorImpl<Stream> &streams);

  static void addStores(const Sweep &sweep, const Strip &along, int64_t length,
                        llvm::SmallVectorImpl<Stream> &streams);

  Lookahead(Task &task, const Sweep &sweep, const AxisGroup &lines,
            int64_t capacity, llvm::SmallVector<Stream> streams);
  int64_t ringSize() const;
  void take(int64_t parts, const Expr &advance) const;

  Task &task;
  const Sweep &sweep;
  const AxisGroup &lines;
  int64_t capacity;
  llvm::SmallVector<Stream> streams;
  Tile queue;
  Variable next, end;
};

} // namespace attn::cpu

#endif // ATTN_CPU_PREFETCH_H
