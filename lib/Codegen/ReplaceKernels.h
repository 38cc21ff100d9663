#ifndef ATTN_CODEGEN_REPLACEKERNELS_H
#define ATTN_CODEGEN_REPLACEKERNELS_H

#include "Codegen/Emitter.h"
#include "Codegen/TileSizes.h"
#include "Tile/TileProgram.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace attn {

/// Reports a kernel that is not ready to be scheduled. `chooser` names the pass
/// that records its tile sizes.
inline mlir::LogicalResult checkHasTiles(mlir::Operation *op,
                                         llvm::StringRef chooser) {
  if (failed(tile::checkIsTiled(op)))
    return mlir::failure();
  if (!op->hasAttrOfType<mlir::DictionaryAttr>(tileSizesName))
    return op->emitOpError("has no tile sizes; run ") << chooser << " first";
  return mlir::success();
}

/// Replaces each loop and sweep, in order, with what `lower` emits or moves
/// it into.
template <typename Tiles>
mlir::LogicalResult replaceKernels(
    mlir::func::FuncOp function, llvm::StringRef chooser,
    llvm::function_ref<void(Emitter &, mlir::Operation *, const Tiles &)>
        lower) {
  for (mlir::Operation &op : llvm::make_early_inc_range(function.getOps())) {
    if (!llvm::isa<kernel::LoopOp, kernel::SweepOp>(op))
      continue;
    if (failed(checkHasTiles(&op, chooser)))
      return mlir::failure();
    Emitter b(op.getLoc(), op.getNextNode());
    lower(b, &op, Tiles::read(&op));
    if (op.getParentOp() == function)
      op.erase();
  }
  return mlir::success();
}

} // namespace attn

#endif // ATTN_CODEGEN_REPLACEKERNELS_H
