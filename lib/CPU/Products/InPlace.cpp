#include "CPU/Products/Packing.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace attn::cpu {

std::optional<Expr> findStride(const kernel::AxisInfo &axes,
                               kernel::LoadOp load, const FlatMemory &memory,
                               Value axis) {
  Expr distance = 0;
  for (auto [index, stride] : llvm::zip(load.getIndices(), memory.strides)) {
    std::optional<int64_t> step = axes.stepAlong(index, axis);
    if (!step)
      return std::nullopt;
    distance = distance + stride * *step;
  }
  return distance;
}

std::optional<InPlace> InPlace::find(Task &task, const Sweep &sweep,
                                     Value value, const AxisGroup &other) {
  const kernel::AxisInfo &axes = sweep.axes;
  auto load = value.getDefiningOp<kernel::LoadOp>();
  if (!load || load.getType() != task.b.getRealType() || load.getGuard() ||
      sweep.columns.axes.size() != 1 || other.axes.size() != 1 ||
      other.size.getConstant() < 1 ||
      !axes.isContiguousAlong(load, other.axes.front()))
    return std::nullopt;
  Emitter &b = task.b;
  FlatMemory memory(b, load.getMemref());
  std::optional<Expr> stride =
      findStride(axes, load, memory, sweep.columns.axes.front());
  if (!stride)
    return std::nullopt;

  Evaluator at(b, axes, &task.getUniforms());
  at.bind(sweep.columns, 0);
  at.bind(other, 0);
  Expr offset = memory.offset;
  for (auto [index, distance] : llvm::zip(load.getIndices(), memory.strides))
    offset = offset + at[index] * distance;
  Value buffer = b.createOrFold<memref::CastOp>(
      MemRefType::get(ShapedType::kDynamic, b.getRealType()), memory.buffer);
  return InPlace{Tile(buffer, offset), *stride};
}

} // namespace attn::cpu
