// Which part of each tensor it takes to compute a part of a result. A row of
// attention needs one row of scores, so any size can be checked in part.

#ifndef ATTN_REFERENCE_WINDOWS_H
#define ATTN_REFERENCE_WINDOWS_H

#include "Reference/Frame.h"

namespace attn::reference {

struct WindowPlan {
  /// The part to compute of each tensor that is needed at all.
  llvm::DenseMap<mlir::Value, Window> windows;
  /// The operands that an op must be given just these parts of, because it
  /// walks them in step with its results.
  llvm::DenseMap<mlir::Operation *, Parts> aligned;
  /// Estimates of the cost. A step is one factor of one term of an einsum.
  double steps = 0, bytes = 0;
};

/// `frame` only lends its sizes.
WindowPlan makePlan(mlir::Block &block, const Parts &wanted,
                    const Frame &frame);

/// The range of each label that covers `window` of the result.
Window findLabelRanges(const graph::IndexSpace &space, const Window &window,
                       const Frame &frame);

} // namespace attn::reference

#endif // ATTN_REFERENCE_WINDOWS_H
