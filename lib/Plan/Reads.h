#ifndef ATTN_PLAN_READS_H
#define ATTN_PLAN_READS_H

#include "Analysis/Analysis.h"

namespace attn::plan {

/// Some axes of an op's domain, as bits. The domain of a contraction is its
/// labels, and that of a scatter or an update is its source. For any other op
/// it is the result.
using AxisSet = uint64_t;

/// One place at which an op reads a tensor.
struct Read {
  mlir::Value tensor = {};
  /// What each subscript varies along.
  llvm::SmallVector<AxisSet> spans = {};
  /// Tells apart the reads of a tensor that are shifted against each other.
  /// It is 0 if each subscript is just an index.
  size_t shift = 0;
  /// Whether it is read only where some condition holds.
  bool isConditional = false;
  /// Whether its value decides which elements are excluded or faulty.
  bool decides = false;
  /// Whether only its presence counts, and not its value.
  bool isOnlyTested = false;
};

/// Operands come first, in order. A softmax's domain is that of each operand.
llvm::SmallVector<Read, 0> findReads(mlir::Operation *op,
                                     const graph::Analysis &analysis);

} // namespace attn::plan

#endif // ATTN_PLAN_READS_H
