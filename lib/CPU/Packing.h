#ifndef ATTN_CPU_PACKING_H
#define ATTN_CPU_PACKING_H

// Operands and products for sweeps whose lanes run along the rows. Packing
// evaluates an operand's expression into f32 scratch, so the micro-kernel is
// the same whatever the operand's type, strides or gathers.

#include "CPU/Prefetch.h"

namespace attn::cpu {

/// Evaluates `value` over two spans into `tile`, with lanes along `inner`.
void evaluateInto(Task &task, const Sweep &sweep, mlir::Value value,
                  const Span &outer, const Span &inner, const Tile &tile);

/// Copies `from`, which is contiguous along `second`, to `to`, which is
/// contiguous along `first`. Both spans are rounded up to whole vectors.
void transpose(Task &task, const Sweep &sweep, const Span &first,
               const Span &second, const Tile &from, const Tile &to);

/// Evaluates `value` over a panel and up to `capacity` positions of `other`,
/// into a tile that is contiguous along the rows.
void packPanel(Task &task, const Sweep &sweep, mlir::Value value,
               const Span &panel, const Span &other, const Expr &capacity,
               const Tile &into);

/// A tile's worth of an operand that varies along the columns and one other
/// group. The micro-kernel broadcasts its elements, so any layout will do, and
/// it keeps that of memory.
class PackedColumns {
public:
  PackedColumns(Task &task, const Sweep &sweep, mlir::Value value,
                const AxisGroup &other, const Expr &capacity);
  void pack(const Span &tile, const Span &otherSpan) const;
  Tile get(const Span &tile, const Span &otherSpan) const;
  /// The outer span first.
  std::pair<Span, Span> inMemoryOrder(const Span &tile,
                                      const Span &otherSpan) const {
    return alongColumns ? std::pair(otherSpan, tile)
                        : std::pair(tile, otherSpan);
  }

private:
  Task &task;
  const Sweep &sweep;
  mlir::Value value;
  bool alongColumns;
  Expr stride;
  Tile memory;
};

/// Multiplies `a` by `panelOperand` over `k`, one register block at a time,
/// and hands each element of the result to `finish`. Lanes run along `panel`.
/// A count of `m` that is not
/// constant is rounded up to whole groups.
void multiply(Task &task, const Sweep &sweep, const Span &m, const Span &panel,
              const Span &k, const Tile &a, const Tile &panelOperand,
              llvm::function_ref<void(Point &, const Expr &)> finish,
              const Lookahead *lookahead = nullptr);

/// Makes the products of one `kernel.dot` for a block of rows.
class Producer {
public:
  /// With `wholeBlock`, or when the depth is blocked, `prepare` makes all of a
  /// tile's products. Otherwise `produce` makes them a panel at a time.
  Producer(Task &task, const Sweep &sweep, const Sweep::Dot &dot,
           const Span &block, const Expr &blockRows, bool wholeBlock,
           const Lookahead &lookahead);

  /// `isNeeded` can spare the panels whose products nothing reads.
  void prepare(const Span &tile,
               llvm::function_ref<Expr(const Span &)> isNeeded = nullptr);
  void produce(const Span &panel, const Span &tile, const Span &columns);
  Tile getProducts(const Span &someRows, const Span &tile) const;

private:
  void packRows(const Span &depth);
  Tile packedPanel(const Span &panel, const Span &depth) const;

  Task &task;
  const Sweep &sweep;
  const Sweep::Dot &dot;
  const Lookahead &lookahead;
  Span block;
  bool wholeBlock;
  Expr capacity, productStride;
  Tile rowMemory, productMemory;
  PackedColumns packedColumns;
  Variable rowsArePacked;
};

} // namespace attn::cpu

#endif // ATTN_CPU_PACKING_H
