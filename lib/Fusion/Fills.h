#ifndef ATTN_FUSION_FILLS_H
#define ATTN_FUSION_FILLS_H

#include "Codegen/Emitter.h"
#include "Kernel/Axes.h"

namespace attn::fusion {

/// An f32 value seen as `select(unfilled, value, fill)` for a constant fill.
struct Filled {
  Expr unfilled = true;
  Expr value;
  float fill = 0;
};

/// Brings a fill out from under scales, further masks and, if it is -inf,
/// biases. Tiles can be skipped only for a fill that is outermost.
Filled liftFill(Emitter &b, mlir::Value value);

/// Narrows `live`, the predicate of a sum of `term`. A softmax's weight is zero
/// where its score is a very low fill, unless that is so of its whole row.
Expr skipLowFills(Emitter &b, const kernel::Axes &axes, mlir::Value term,
                  Expr live);

} // namespace attn::fusion

#endif // ATTN_FUSION_FILLS_H
