#include "CPU/InPlace.h"

#include "CPU/Lanes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace attn::cpu {

std::optional<InPlace> InPlace::find(Task &task, const Sweep &sweep,
                                     Value value, const AxisGroup &other) {
  const kernel::Axes &axes = sweep.axes;
  auto load = value.getDefiningOp<kernel::LoadOp>();
  if (!load || !load.getType().isF32() || load.getGuard() ||
      sweep.columns.axes.size() != 1 || other.axes.size() != 1 ||
      other.size.getConstant() < 1 ||
      !axes.isContiguousAlong(load, other.axes.front()))
    return std::nullopt;
  SmallVector<int64_t> steps;
  for (Value index : load.getIndices()) {
    std::optional<int64_t> step =
        axes.stepAlong(index, sweep.columns.axes.front());
    if (!step)
      return std::nullopt;
    steps.push_back(*step);
  }

  Emitter &b = task.b;
  Evaluator at(b, axes, &task.getUniforms());
  at.bind(sweep.columns, 0);
  at.bind(other, 0);
  FlatMemory memory(b, load.getMemref());
  Expr offset = memory.offset, stride = 0;
  for (auto [index, step, distance] :
       llvm::zip(load.getIndices(), steps, memory.strides)) {
    offset = offset + at[index] * distance;
    stride = stride + distance * step;
  }
  Value buffer = b.createOrFold<memref::CastOp>(
      MemRefType::get(ShapedType::kDynamic, b.getF32Type()), memory.buffer);
  return InPlace{Tile(buffer, offset), stride};
}

} // namespace attn::cpu
