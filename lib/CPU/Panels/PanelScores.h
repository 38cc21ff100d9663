#ifndef ATTN_CPU_PANELS_PANELSCORES_H
#define ATTN_CPU_PANELS_PANELSCORES_H

#include "CPU/Panels/Layout.h"
#include "CPU/Panels/LineValues.h"
#include "CPU/Prefetch/PrefetchStack.h"
#include "CPU/Products/Producer.h"

#include <deque>

namespace attn::cpu {

/// The producers and the body of a sweep whose lanes run along the rows: all
/// that happens to a patch before a consumer takes it.
class PanelScores {
public:
  /// The body is what `roots` are made from. `values` is to be prefetched too.
  PanelScores(Task &task, const Sweep &sweep, mlir::ValueRange roots,
              mlir::Value values, const Strip &block, const Expr &blockRows);

  /// These four are as in Layout. `largest` is for the first dot's products.
  void prepareTile(const Strip &tile, const Expr &isLast);
  Staged produce(const Patch &patch, const std::optional<Tile> &largest = {});
  void stage(const Patch &patch, mlir::Value root, mlir::ValueRange assumed,
             Staged &staged);
  void forEachScore(const Patch &patch, const Staged &staged, bool isShort,
                    llvm::function_ref<void(Point &)> body);

  /// For the consumers' micro-kernels to take from as well.
  const PrefetchStack &getPrefetches() const { return prefetches; }

  /// Scratch for a number at each score of a patch, and its tile there.
  Tile allocate() const;
  Tile locate(const Tile &memory, const Patch &patch) const;
  /// Whether the products of a dot lie as in `locate`, and are made again for
  /// each patch. Writing over them leaves more of the cache to the operands.
  bool mayOverwrite(size_t dot) const;
  Tile getProducts(size_t dot, const Patch &patch) const {
    return producers[dot].getProducts(patch.panel, patch.tile);
  }
  Strip allLanes(const Patch &patch) const {
    return patch.panel.withCount(tiles.panel);
  }

private:
  LineValues findLineValues(mlir::ValueRange roots, const AxisGroup &group,
                            const Expr &capacity) const;
  void startPanel(const Strip &panel);
  void repeatLastRow(const Tile &memory, const Patch &patch) const;

  Task &task;
  const Sweep &sweep;
  const Tiles &tiles;
  Strip block;
  Streams columnStreams, rowStreams;
  PrefetchStack prefetches;
  /// Whether each panel has met a tile yet.
  Tile started;
  Expr isNarrow = false;
  LineValues rowValues, columnValues;
  std::deque<Producer> producers;
};

} // namespace attn::cpu

#endif // ATTN_CPU_PANELS_PANELSCORES_H
