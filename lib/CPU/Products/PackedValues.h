#ifndef ATTN_CPU_PRODUCTS_PACKEDVALUES_H
#define ATTN_CPU_PRODUCTS_PACKEDVALUES_H

#include "CPU/Products/Packing.h"

namespace attn::cpu {

/// A tile's values, for products that sum over its columns. They are packed a
/// column at a time, unless register blocks are so narrow that each one's share
/// is better as a *strip*, to be read in order.
class PackedValues {
public:
  PackedValues(Task &task, const Sweep &sweep, mlir::Value value,
               const AxisGroup &width, bool mayPair);
  /// Whether each two columns share an element, as from `pairUp`.
  bool isPaired() const { return pairs; }
  void pack(const Strip &tile) const;
  /// The values at the width positions of one register block.
  Tile get(const Strip &tile, const Strip &group) const;

private:
  /// The whole vector of width positions that a strip holds.
  Strip widen(const Strip &group) const;
  Tile getPacked(const Strip &tile, const Strip &group) const;
  void packStrips(const Strip &tile) const;
  void packPairs(const Strip &tile) const;

  Task &task;
  const Sweep &sweep;
  mlir::Value value;
  const AxisGroup &width;
  /// For values that do not lie along one width axis of a known size.
  std::optional<PackedColumns> irregular;
  /// Zero if there are no strips.
  int64_t stripLanes = 0;
  bool pairs = false;
  Tile memory;
  std::optional<InPlace> source;
  Expr isInPlace = false;
};

} // namespace attn::cpu

#endif // ATTN_CPU_PRODUCTS_PACKEDVALUES_H
