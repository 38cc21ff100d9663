#ifndef ATTN_CPU_PACKEDVALUES_H
#define ATTN_CPU_PACKEDVALUES_H

#include "CPU/Packing.h"

namespace attn::cpu {

/// A tile's values, for products that sum over its columns. Where the width is
/// known, each register block's share is one strip, to be read in order.
class PackedValues {
public:
  PackedValues(Task &task, const Sweep &sweep, mlir::Value value,
               const AxisGroup &width, const Strip &block,
               bool mayPair = false);
  /// Whether each two columns share an element, as from `pairUp`.
  bool isPaired() const { return pairs; }
  void pack(const Strip &tile) const;
  /// The values at the width positions of one register block.
  Tile get(const Strip &tile, const Strip &group) const;

private:
  /// The whole vector of width positions that a strip holds.
  Strip widen(const Strip &group) const;
  Tile getStrip(const Strip &tile, const Strip &group) const;
  void packStrips(const Strip &tile) const;
  void packPairs(const Strip &tile, const Strip &columns,
                 const Strip &positions, const Tile &into) const;

  Task &task;
  const Sweep &sweep;
  mlir::Value value;
  const AxisGroup &width;
  int64_t lanes;
  bool pairs = false;
  std::optional<PackedColumns> plain;
  Tile strips;
  std::optional<InPlace> source;
  Expr isInPlace = false;
};

} // namespace attn::cpu

#endif // ATTN_CPU_PACKEDVALUES_H
