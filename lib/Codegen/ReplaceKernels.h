#ifndef ATTN_CODEGEN_REPLACEKERNELS_H
#define ATTN_CODEGEN_REPLACEKERNELS_H

#include "Codegen/Emitter.h"
#include "Tile/TileProgram.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace attn {

/// Replaces each loop and sweep, in order, with what `lower` emits or moves
/// it into. `chooser` names the pass that records their tile sizes.
template <typename Tiles>
mlir::LogicalResult replaceKernels(
    mlir::func::FuncOp function, llvm::StringRef chooser,
    llvm::function_ref<void(Emitter &, mlir::Operation *, const Tiles &)>
        lower) {
  for (mlir::Operation &op : llvm::make_early_inc_range(function.getOps())) {
    if (!llvm::isa<kernel::LoopOp, kernel::SweepOp>(op))
      continue;
    if (failed(tile::checkIsTiled(&op)))
      return mlir::failure();
    std::optional<Tiles> tiles = Tiles::read(&op);
    if (!tiles)
      return op.emitOpError("has no tile sizes; run ") << chooser << " first";
    Emitter b(op.getLoc(), op.getNextNode());
    lower(b, &op, *tiles);
    if (op.getParentOp() == function)
      op.erase();
  }
  return mlir::success();
}

} // namespace attn

#endif // ATTN_CODEGEN_REPLACEKERNELS_H
