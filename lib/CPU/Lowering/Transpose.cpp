#include "CPU/Lowering/Lanes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace attn::cpu {

void vectorizeTranspose(Emitter &b, linalg::TransposeOp op, int64_t lanes) {
  FlatMemory from(b, op.getInput()), to(b, op.getInit());
  auto quad = VectorType::get(4, getElementTypeOrSelf(from.buffer));
  auto shuffle = [&](Value x, Value y, Quad pattern) -> Value {
    return vector::ShuffleOp::create(b, x, y,
                                     repeatForEachQuad(pattern, lanes));
  };
  auto transposeBlock = [&](const Expr &row, const Expr &column) {
    // Rows first, first + 4 and so on, side by side.
    auto gather = [&](auto &self, int64_t first, int64_t count) -> Value {
      if (count == 4)
        return vector::LoadOp::create(
            b, quad, from.buffer,
            b.value(from.offset + (row + first) * from.strides[0] + column));
      Value low = self(self, first, count / 2);
      return vector::ShuffleOp::create(b, low,
                                       self(self, first + count / 2, count / 2),
                                       llvm::to_vector(llvm::seq(count)));
    };
    Value x[4];
    for (int64_t i = 0; i < 4; ++i)
      x[i] = gather(gather, i, lanes);
    for (int64_t half : {0, 2}) {
      Quad zip{half, half + 4, half + 1, half + 5};
      Value upper = shuffle(x[0], x[1], zip), lower = shuffle(x[2], x[3], zip);
      for (int64_t i : {0, 1}) {
        Value line =
            shuffle(upper, lower, {2 * i, 2 * i + 1, 2 * i + 4, 2 * i + 5});
        vector::StoreOp::create(
            b, line, to.buffer,
            b.value(to.offset + (column + half + i) * to.strides[0] + row));
      }
    }
  };
  Expr rows = b.make<memref::DimOp>(op.getInput(), 0);
  Expr columns = b.make<memref::DimOp>(op.getInput(), 1);
  b.forRange(0, rows, lanes, [&](const Expr &row) {
    b.forRange(0, columns, 4,
               [&](const Expr &column) { transposeBlock(row, column); });
  });
}

} // namespace attn::cpu
