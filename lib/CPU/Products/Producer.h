#ifndef ATTN_CPU_PRODUCTS_PRODUCER_H
#define ATTN_CPU_PRODUCTS_PRODUCER_H

#include "CPU/Products/Packing.h"

namespace attn::cpu {

/// Makes the products of one `tile.contract` for a block of rows.
class Producer {
public:
  /// With `wholeBlock`, or when the depth is blocked, `prepare` makes all of a
  /// tile's products. Otherwise `produce` makes them a panel at a time.
  Producer(Task &task, const Sweep &sweep, const Sweep::Dot &dot,
           bool wholeBlock);

  /// `isNeeded` can spare the panels whose products nothing reads.
  void prepare(const Strip &tile,
               llvm::function_ref<Expr(const Strip &)> isNeeded = nullptr);
  /// Must come before the first `produce` of a panel.
  void startPanel(const Strip &panel);
  /// `largest` gets each row's largest product, if it is given.
  void produce(const Patch &patch, const std::optional<Tile> &largest);
  Tile getProducts(const Strip &someRows, const Strip &tile) const;

private:
  void packAndMultiply(const Strip &tile,
                       llvm::function_ref<Expr(const Strip &)> isNeeded);
  void packRows(const Strip &panel, const Strip &depth) const;
  void pairRows(const Strip &panel, const Strip &depth) const;
  void packBlock(const Strip &depth);
  void
  multiplyPanel(const Patch &patch, const Strip &depth,
                llvm::function_ref<void(Point &, const Expr &)> finish) const;
  Expr scale(const Expr &sum, const Expr &isWhole) const;
  Tile packedPanel(const Strip &panel, const Strip &depth) const;

  Task &task;
  const Sweep &sweep;
  const Sweep::Dot &dot;
  const Strip &block;
  bool wholeBlock;
  Expr streams, capacity, productStride;
  Tile rowMemory, productMemory;
  PackedColumns packedColumns;
  Variable rowsArePacked;
};

} // namespace attn::cpu

#endif // ATTN_CPU_PRODUCTS_PRODUCER_H
