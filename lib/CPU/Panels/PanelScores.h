#ifndef ATTN_CPU_PANELS_PANELSCORES_H
#define ATTN_CPU_PANELS_PANELSCORES_H

#include "CPU/Panels/Layout.h"
#include "CPU/Panels/LineValues.h"
#include "CPU/Prefetch/PrefetchStack.h"
#include "CPU/Products/Producer.h"

#include <deque>

namespace attn::cpu {

/// The producers and the body of a sweep whose lanes run along the rows: all
/// that happens to a patch before its weights meet the values.
class PanelScores : public Layout {
public:
  PanelScores(Task &task, const Sweep &sweep, const Strip &block,
              const Expr &blockRows);

  void prepareTile(const Strip &tile, const Expr &isLast) override;
  Staged produce(const Patch &patch) override;
  std::optional<Tile> getLargest(const Patch &patch) override;
  void stage(const Patch &patch, mlir::ValueRange roots,
             mlir::ValueRange assumed, Staged &staged) override;
  Tile getHome(const Patch &patch, mlir::Value value) override;
  void forEachScore(const Patch &patch, const Staged &staged, bool isShort,
                    llvm::function_ref<void(Point &)> body) override;

protected:
  Strip allLanes(const Patch &patch) const {
    return patch.panel.withCount(tiles.panel);
  }

  Task &task;
  const Sweep &sweep;
  const Tiles &tiles;
  Strip block;
  Streams columnStreams, rowStreams;
  PrefetchStack prefetches;

private:
  /// Scratch for a number at each score of a patch, and its tile there.
  Tile allocate() const;
  Tile locate(const Tile &memory, const Patch &patch) const;
  bool mayOverwrite(size_t dot) const;
  LineValues hoist(const AxisGroup &group, const Expr &capacity) const;
  void startPanel(const Strip &panel);
  void repeatLastRow(const Tile &memory, const Patch &patch) const;

  /// Whether each panel has met a tile yet.
  Tile started;
  Expr isNarrow = false;
  LineValues rowValues, columnValues;
  std::deque<Producer> producers;
  Staged homes;
  Tile largest;
};

} // namespace attn::cpu

#endif // ATTN_CPU_PANELS_PANELSCORES_H
