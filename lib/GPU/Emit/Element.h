#ifndef ATTN_GPU_EMIT_ELEMENT_H
#define ATTN_GPU_EMIT_ELEMENT_H

#include "Codegen/Generic.h"
#include "GPU/Emit/Thread.h"
#include "SIMT/SIMTOps.h"

namespace attn::gpu {

using simt::RegistersAttr;

/// The positions that one dimension of a tile stands for.
struct TileAxis {
  const AxisGroup *group = nullptr;
  Expr begin = 0;
  /// Whether it is known to end inside the group.
  bool isWhole = true;

  /// The run of `count` positions with the given number, which must begin
  /// inside the group.
  static TileAxis numbered(const AxisGroup &group, const Expr &number,
                           int64_t count) {
    return {&group, number * count, (group.size % count).is(0)};
  }
};

/// The loops of one linalg op on tiles.
struct Domain {
  RegistersAttr layout;
  std::array<TileAxis, 2> tileAxes = {};
  /// Whether to save code and registers by leaving a loop in it.
  bool isRolled = false;
};

/// Values of a kernel's body that wait in tiles.
using StagedTiles = llvm::SmallDenseMap<mlir::Value, mlir::Value, 8>;

mlir::Value allocateTile(Emitter &b, RegistersAttr layout, mlir::Type element);
void fillTile(Emitter &b, mlir::Value tile, const Expr &value);

/// One iteration of a `linalg.generic` that is being built. A tile with one row
/// or one column stands for all of them.
class TileElement : public Thread {
public:
  /// Emits a `linalg.generic` whose operands are the tiles that `body` touches.
  static void forEach(const Thread &outer, const Domain &domain,
                      const StagedTiles &staged,
                      llvm::function_ref<void(TileElement &)> body);
  static void forEach(const Thread &outer, const Domain &domain,
                      llvm::function_ref<void(TileElement &)> body) {
    forEach(outer, domain, StagedTiles(), body);
  }

  Expr position(int dimension) const { return positions[dimension]; }
  Expr isInside(int dimension) const { return inside[dimension]; }

  Expr read(mlir::Value tile);
  void write(mlir::Value tile, const Expr &value);
  void update(mlir::Value tile, llvm::function_ref<Expr(Expr)> change);
  /// Folds `term` into a smaller tile, or into a `Variable`'s slot for each
  /// warp.
  void reduce(mlir::arith::AtomicRMWKind kind, mlir::Value tile,
              const Expr &term) {
    update(tile,
           [&](const Expr &before) { return combine(kind, before, term); });
  }

private:
  TileElement(const Thread &outer, const Domain &domain,
              const StagedTiles &staged);
  void enter(int dimension);
  void supply(mlir::Value value) override;
  bool isInRuns(const Access &access) const override;
  bool isInRows(const Access &access) const override;
  mlir::AffineMap getMap(mlir::Value tile) const;

  const Domain &domain;
  const StagedTiles &staged;
  GenericBuilder generic;
  std::array<Expr, 2> positions, inside;
  llvm::SmallVector<mlir::Value> inputs, outputs;
};

/// The type in which a tile holds such a value of a kernel's body.
mlir::Type getStagedType(mlir::Value value);

} // namespace attn::gpu

#endif // ATTN_GPU_EMIT_ELEMENT_H
