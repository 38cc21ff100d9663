#ifndef ATTN_CPU_INPLACE_H
#define ATTN_CPU_INPLACE_H

#include "CPU/Sweep.h"

namespace attn::cpu {

/// A column operand that a micro-kernel can read where it lies, since it is an
/// f32 tensor whose columns are contiguous and evenly spaced.
struct InPlace {
  /// For the batch index that `task` is in. `other` is the operand's other
  /// group.
  static std::optional<InPlace> find(Task &task, const Sweep &sweep,
                                     mlir::Value value, const AxisGroup &other);

  /// The first element.
  Tile start;
  /// From one column to the next.
  Expr stride;
};

} // namespace attn::cpu

#endif // ATTN_CPU_INPLACE_H
