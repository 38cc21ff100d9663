#ifndef ATTN_CODEGEN_TILESIZES_H
#define ATTN_CODEGEN_TILESIZES_H

#include "mlir/IR/Builders.h"

namespace attn {

/// The attribute in which a kernel's tile sizes are recorded.
inline constexpr llvm::StringLiteral tileSizesName = "tiles";

/// Records and finds a back end's sizes by name. `Sizes::getFields()` gives
/// each name with its member.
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

  /// Null if there is no size of that name.
  int64_t *find(llvm::StringRef name) {
    for (const Field &field : Sizes::getFields())
      if (field.first == name)
        return &(static_cast<Sizes *>(this)->*field.second);
    return nullptr;
  }

private:
  TileSizes() = default;
  friend Sizes;
};

} // namespace attn

#endif // ATTN_CODEGEN_TILESIZES_H
