#ifndef ATTN_CODEGEN_TILESIZES_H
#define ATTN_CODEGEN_TILESIZES_H

#include "Codegen/Emitter.h"
#include "Tile/TileProgram.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace attn {

/// The attribute in which a kernel's tile sizes are recorded.
inline constexpr llvm::StringLiteral tileSizesName = "tiles";

/// Records and finds a back end's sizes by name. `Sizes::getFields()` gives
/// each name with its member, starting with one that every kernel has.
template <typename Sizes>
struct TileSizes {
  using Field = std::pair<llvm::StringLiteral, int64_t Sizes::*>;

  /// Sizes that are not recorded are zero.
  static Sizes read(mlir::Operation *kernel) {
    auto recorded = kernel->getAttrOfType<mlir::DictionaryAttr>(tileSizesName);
    Sizes sizes;
    if (!recorded)
      return sizes;
    for (const Field &field : Sizes::getFields())
      if (auto value = recorded.getAs<mlir::IntegerAttr>(field.first))
        sizes.*field.second = value.getInt();
    return sizes;
  }

  void write(mlir::Operation *kernel) const {
    mlir::Builder b(kernel);
    mlir::NamedAttrList recorded;
    for (const Field &field : Sizes::getFields())
      if (int64_t value = static_cast<const Sizes *>(this)->*field.second)
        recorded.append(field.first, b.getI64IntegerAttr(value));
    kernel->setDiscardableAttr(tileSizesName, b.getDictionaryAttr(recorded));
  }

  /// Reads `name:size` into `size`, and gives that member. Null if either is
  /// bad.
  int64_t *parse(llvm::StringRef text, int64_t &size) {
    constexpr int64_t largest = 1 << 24;
    auto [name, digits] = text.split(':');
    for (const Field &field : Sizes::getFields())
      if (field.first == name && !digits.getAsInteger(10, size) && size >= 0 &&
          size <= largest)
        return &(static_cast<Sizes *>(this)->*field.second);
    return nullptr;
  }

private:
  TileSizes() = default;
  friend Sizes;
};

/// Reports a kernel that is not ready to be scheduled. `chooser` names the pass
/// that records its tile sizes.
template <typename Sizes>
mlir::LogicalResult checkHasTiles(mlir::Operation *op,
                                  llvm::StringRef chooser) {
  if (failed(tile::checkIsTiled(op)))
    return mlir::failure();
  if (Sizes::read(op).*Sizes::getFields().front().second <= 0)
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
  for (mlir::Operation *op : kernel::getKernels(function)) {
    if (failed(checkHasTiles<Tiles>(op, chooser)))
      return mlir::failure();
    Emitter b(op->getLoc(), op->getNextNode());
    mlir::Block *home = op->getBlock();
    lower(b, op, Tiles::read(op));
    if (op->getBlock() == home)
      op->erase();
  }
  return mlir::success();
}

} // namespace attn

#endif // ATTN_CODEGEN_TILESIZES_H
