#ifndef ATTN_CPU_PANELS_NARROWINDICES_H
#define ATTN_CPU_PANELS_NARROWINDICES_H

#include "Codegen/Tile.h"

namespace attn::cpu {

/// Index arithmetic is i64, of which a vector holds half as many as it does
/// scores. This gives each comparison or conversion of a score's indices a copy
/// in i32, which is right wherever `getFits()` holds.
class NarrowIndices {
public:
  /// Adds the copies to the sweep's body.
  explicit NarrowIndices(const kernel::AxisInfo &axes);

  /// Null if there are no copies.
  mlir::Value getFits() const { return fits; }
  /// Each value with its copy, in the body's order.
  llvm::ArrayRef<std::pair<mlir::Value, mlir::Value>> getCopies() const {
    return copies;
  }

private:
  bool isIndexArithmetic(mlir::Value value) const;
  mlir::Value lowBits(mlir::Value value);
  mlir::Value exactly(mlir::Value value);
  mlir::Value clamped(mlir::Value uniform);
  mlir::Value cloneOn(mlir::Operation *op, mlir::ValueRange operands);

  const kernel::AxisInfo &axes;
  Emitter b;
  mlir::Value fits;
  llvm::DenseMap<mlir::Value, mlir::Value> low;
  llvm::SmallVector<std::pair<mlir::Value, mlir::Value>> copies;
};

} // namespace attn::cpu

#endif // ATTN_CPU_PANELS_NARROWINDICES_H
