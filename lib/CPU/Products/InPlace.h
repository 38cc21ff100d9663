#ifndef ATTN_CPU_PRODUCTS_INPLACE_H
#define ATTN_CPU_PRODUCTS_INPLACE_H

#include "CPU/Emit/Sweep.h"
#include "CPU/Lowering/Lanes.h"

namespace attn::cpu {

/// How many elements of its `memory` a load moves on with each step along
/// `axis`, if that is always the same.
std::optional<Expr> findStride(const kernel::Axes &axes, kernel::LoadOp load,
                               const FlatMemory &memory, mlir::Value axis);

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

#endif // ATTN_CPU_PRODUCTS_INPLACE_H
