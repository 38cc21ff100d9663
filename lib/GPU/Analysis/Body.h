#ifndef ATTN_GPU_ANALYSIS_BODY_H
#define ATTN_GPU_ANALYSIS_BODY_H

#include "Codegen/Evaluator.h"
#include "mlir/Interfaces/InferIntRangeInterface.h"

namespace attn::gpu {

using kernel::Access;

/// Whether `value` is an integer of 8 bits, all of which bf16 holds.
bool isByte(mlir::Value value);

/// The 16-bit elements in a chunk of 16 bytes, which a thread copies at once.
inline constexpr int64_t chunk = 8;

/// Whether each row of a memref is a whole number of aligned chunks.
bool isAligned(mlir::Value memref);

/// What a GPU needs to know of a kernel's body, beyond its axes.
class Body : public kernel::AxisInfo {
public:
  using AxisInfo::AxisInfo;

  /// Whether an integer is sure to fit in 32 bits.
  bool isNarrow(mlir::Value value) const;

  /// Whether all positions of a group of axes follow each other in memory.
  bool isDense(const Access &access, llvm::ArrayRef<mlir::Value> group) const;
  /// Whether `length` positions of a group of axes, from a multiple of
  /// `length`, are adjacent in memory, aligned, and under one guard.
  bool isRun(const Access &access, llvm::ArrayRef<mlir::Value> group,
             int64_t length) const;
  /// Whether the last of these axes is sure to end where such a run does.
  bool endsWithRun(llvm::ArrayRef<mlir::Value> group, int64_t length) const;
  /// How many positions some axes have, if that is a constant.
  std::optional<int64_t> getSize(llvm::ArrayRef<mlir::Value> group) const;

private:
  mlir::ConstantIntRanges getRange(mlir::Value value) const;
  bool isMultiple(mlir::Value index, mlir::Value axis, int64_t of) const;

  mutable llvm::DenseMap<mlir::Value, mlir::ConstantIntRanges> ranges;
};

} // namespace attn::gpu

#endif // ATTN_GPU_ANALYSIS_BODY_H
