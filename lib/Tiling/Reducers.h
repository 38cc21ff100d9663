#ifndef ATTN_TILING_REDUCERS_H
#define ATTN_TILING_REDUCERS_H

#include "Codegen/Emitter.h"
#include "Tile/TileOps.h"

namespace attn::tiling {

/// The narrowest type that holds an operand exactly.
mlir::Type getExactType(mlir::Value operand);

/// The algebra of one `kernel.accumulate`. Each function emits its step of the
/// tile program, so back ends know no reduction by name.
class Reducer {
public:
  using States = llvm::SmallVector<mlir::Value, 3>;

  /// `b` must be ahead of the walk.
  static std::unique_ptr<Reducer> create(Emitter &b, kernel::AccumulateOp op);
  virtual ~Reducer() = default;

  /// The states before any column.
  virtual States init() = 0;
  /// The states after one more tile of columns.
  virtual States update(mlir::ValueRange before) = 0;
  /// The states of two sets of columns together.
  virtual States merge(mlir::ValueRange own, mlir::ValueRange other) = 0;
  /// Replaces the op's results.
  virtual void finish(mlir::ValueRange states) = 0;
};

} // namespace attn::tiling

#endif // ATTN_TILING_REDUCERS_H
