#ifndef ATTN_CPU_PRODUCTS_PACKING_H
#define ATTN_CPU_PRODUCTS_PACKING_H

// Operands for sweeps whose lanes run along the rows. Packing
// evaluates an operand's expression into f32 or f64 scratch, so the
// micro-kernel is the same whatever the operand's type, strides or gathers.

#include "CPU/Emit/Sweep.h"
#include "CPU/Lowering/Lanes.h"

namespace attn::cpu {

/// How many elements of its `memory` a load moves on with each step along
/// `axis`, if that is always the same.
std::optional<Expr> findStride(const kernel::AxisInfo &axes,
                               kernel::LoadOp load, const FlatMemory &memory,
                               mlir::Value axis);

/// A column operand that a micro-kernel can read where it lies, since it is a
/// tensor of the real type whose columns are contiguous and evenly spaced.
struct InPlace {
  /// For the batch index that `task` is in. `other` is the operand's other
  /// group.
  static std::optional<InPlace> find(Task &task, const Sweep &sweep,
                                     mlir::Value value, const AxisGroup &other);

  /// The first element.
  Tile start;
  /// From one column to the next.
  Expr stride;
};

/// Evaluates `value` over two strips into `tile`, with lanes along `inner`.
void evaluateInto(Task &task, const Sweep &sweep, mlir::Value value,
                  const Strip &outer, const Strip &inner, const Tile &tile);

/// Copies `from`, which is contiguous along `second`, to `to`, which is
/// contiguous along `first`. Both strips are rounded up to whole vectors.
void transpose(Task &task, const Sweep &sweep, const Strip &first,
               const Strip &second, const Tile &from, const Tile &to);

/// Cuts a long strip so that a panel of each slice stays in the first-level
/// cache. `body` also gets the most positions that a slice has.
void forEachSlice(Emitter &b, const Strip &strip, const Expr &capacity,
                  llvm::function_ref<void(const Strip &, const Expr &)> body);

/// Evaluates `value` over a panel and up to `capacity` positions of `other`,
/// into a tile that is contiguous along the rows.
void packPanel(Task &task, const Sweep &sweep, mlir::Value value,
               const Strip &panel, const Strip &other, const Expr &capacity,
               const Tile &into);

/// The f32 whose halves are two numbers as bf16, which they must be already
/// unless it `rounds`.
Expr joinBF16(const Expr &low, const Expr &high, bool rounds = false);

/// Rounds each two neighbours along `k` to bf16 and puts them in one element,
/// at half their distance from `origin`. Pads an odd count with a zero. Gives
/// the positions of the pairs. `origin` must be an even distance before `k`.
Strip pairUp(Task &task, const Tile &tile, const Strip &k, const Expr &origin,
             const Strip &lanes);

/// A tile's worth of an operand that varies along the columns and one other
/// group. The micro-kernel broadcasts its elements, so any layout will do, and
/// it keeps that of memory. What already lies so is not copied.
class PackedColumns {
public:
  PackedColumns(Task &task, const Sweep &sweep, mlir::Value value,
                const AxisGroup &other, const Expr &capacity,
                bool isPaired = false);
  void pack(const Strip &tile, const Strip &other) const;
  Tile get(const Strip &tile, const Strip &other) const;

private:
  Tile getPacked(const Strip &tile, const Strip &other) const;
  Expr isInPlace(const Strip &tile) const;

  Task &task;
  const Sweep &sweep;
  mlir::Value value;
  bool alongColumns;
  std::optional<InPlace> source;
  Expr stride;
  /// Paired elements are written as bf16, through `halves`.
  Tile memory, halves;
};

} // namespace attn::cpu

#endif // ATTN_CPU_PRODUCTS_PACKING_H
