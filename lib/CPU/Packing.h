#ifndef ATTN_CPU_PACKING_H
#define ATTN_CPU_PACKING_H

// Operands and products for sweeps whose lanes run along the rows. Packing
// evaluates an operand's expression into f32 scratch, so the micro-kernel is
// the same whatever the operand's type, strides or gathers.

#include "CPU/Sweep.h"

namespace attn::cpu {

/// Evaluates `value` over two strips into `tile`, with lanes along `inner`.
void evaluateInto(Task &task, const Sweep &sweep, mlir::Value value,
                  const Strip &outer, const Strip &inner, const Tile &tile);

/// Copies `from`, which is contiguous along `second`, to `to`, which is
/// contiguous along `first`. Both strips are rounded up to whole vectors.
void transpose(Task &task, const Sweep &sweep, const Strip &first,
               const Strip &second, const Tile &from, const Tile &to);

/// Evaluates `value` over a panel and up to `capacity` positions of `other`,
/// into a tile that is contiguous along the rows.
void packPanel(Task &task, const Sweep &sweep, mlir::Value value,
               const Strip &panel, const Strip &other, const Expr &capacity,
               const Tile &into);

/// A tile's worth of an operand that varies along the columns and one other
/// group. The micro-kernel broadcasts its elements, so any layout will do, and
/// it keeps that of memory.
class PackedColumns {
public:
  PackedColumns(Task &task, const Sweep &sweep, mlir::Value value,
                const AxisGroup &other, const Expr &capacity);
  void pack(const Strip &tile, const Strip &other) const;
  Tile get(const Strip &tile, const Strip &other) const;

private:
  Task &task;
  const Sweep &sweep;
  mlir::Value value;
  bool alongColumns;
  Expr stride;
  Tile memory;
};

/// A tile's values, for products that sum over its columns. Where the width is
/// known, each register block's share is one strip, to be read in order.
class PackedValues {
public:
  PackedValues(Task &task, const Sweep &sweep, mlir::Value value,
               const AxisGroup &width);
  void pack(const Strip &tile) const;
  /// The values at the width positions of one register block.
  Tile get(const Strip &tile, const Strip &group) const;

private:
  /// The whole vector of width positions that a strip holds.
  Strip widen(const Strip &group) const;

  Task &task;
  const Sweep &sweep;
  mlir::Value value;
  const AxisGroup &width;
  int64_t lanes;
  std::optional<PackedColumns> plain;
  Tile strips;
};

/// Multiplies what `a` gives for each group of `m` by `panelOperand`, over `k`,
/// which must not be empty. Hands each element of the result to `finish`. Lanes
/// run along `panel`. A count of `m` that is not constant is rounded up to
/// whole groups.
void multiply(Task &task, const Sweep &sweep, const Strip &m,
              const Strip &panel, const Strip &k,
              llvm::function_ref<Tile(const Strip &)> a,
              const Tile &panelOperand,
              llvm::function_ref<void(Point &, const Expr &)> finish,
              llvm::function_ref<void()> prefetch = nullptr);

/// Makes the products of one `kernel.dot` for a block of rows.
class Producer {
public:
  /// With `wholeBlock`, or when the depth is blocked, `prepare` makes all of a
  /// tile's products. Otherwise `produce` makes them a panel at a time.
  Producer(Task &task, const Sweep &sweep, const Sweep::Dot &dot,
           const Strip &block, const Expr &blockRows, bool wholeBlock,
           std::function<void()> prefetch);

  /// `isNeeded` can spare the panels whose products nothing reads.
  void prepare(const Strip &tile,
               llvm::function_ref<Expr(const Strip &)> isNeeded = nullptr);
  /// Must come before the first `produce` of a panel.
  void startPanel(const Strip &panel);
  void produce(const Strip &panel, const Strip &tile, const Strip &columns);
  Tile getProducts(const Strip &someRows, const Strip &tile) const;

private:
  void packRows(const Strip &depth);
  Tile packedPanel(const Strip &panel, const Strip &depth) const;

  Task &task;
  const Sweep &sweep;
  const Sweep::Dot &dot;
  std::function<void()> prefetch;
  Strip block;
  bool wholeBlock;
  Expr capacity, productStride;
  Tile rowMemory, productMemory;
  PackedColumns packedColumns;
  Variable rowsArePacked;
};

} // namespace attn::cpu

#endif // ATTN_CPU_PACKING_H
