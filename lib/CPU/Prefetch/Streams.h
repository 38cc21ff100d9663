#ifndef ATTN_CPU_PREFETCH_STREAMS_H
#define ATTN_CPU_PREFETCH_STREAMS_H

#include "CPU/Emit/Sweep.h"

namespace attn::cpu {

/// The loads behind an operand that read each of its `lines`, which are rows or
/// columns, as one stretch of memory along `along`.
llvm::SmallVector<kernel::LoadOp> findStreamedLoads(const Sweep &sweep,
                                                    mlir::Value operand,
                                                    Role lines,
                                                    const AxisGroup &along);

/// The memory that is worth prefetching for each row, or for each column: one
/// stretch in each of some tensors.
class Streams {
public:
  /// For the producers' column operands, and for the sweep's `values`.
  static Streams ofColumns(const Sweep &sweep);
  /// For the producers' row operands, and for the results.
  static Streams ofRows(const Sweep &sweep);
  /// For the part of each column that a block stores.
  static Streams ofStores(const Sweep &sweep);

  /// Some lines of one batch index.
  struct Lines {
    Expr batch;
    Strip strip;
  };
  /// What follows a tile or a panel: more of the same, or if `isLast`, the
  /// start of the next block.
  Lines after(const Strip &current, const Expr &isLast) const;
  /// Hands `body` the address of each stretch, for each line of the batch index
  /// that is `sibling` further on.
  void forEachLine(
      Task &task, const Lines &some, const Expr &sibling,
      llvm::function_ref<void(Point &, llvm::ArrayRef<Expr>)> body) const;

  bool empty() const { return streams.empty(); }
  /// The size of each stretch.
  llvm::SmallVector<int64_t> getBytes() const;
  int64_t countElements() const;
  /// The most lines in a tile or a panel.
  int64_t getCapacity() const;
  /// Whether any of an operand's memory is among them.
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

  Streams(const Sweep &sweep, const AxisGroup &lines)
      : sweep(sweep), lines(lines) {}
  void addLoads(mlir::Value operand, const AxisGroup &along);
  void addStores(const Strip &along, int64_t length);

  const Sweep &sweep;
  const AxisGroup &lines;
  llvm::SmallVector<Stream> streams;
};

} // namespace attn::cpu

#endif // ATTN_CPU_PREFETCH_STREAMS_H
