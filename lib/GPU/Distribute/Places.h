#ifndef ATTN_GPU_DISTRIBUTE_PLACES_H
#define ATTN_GPU_DISTRIBUTE_PLACES_H

#include "GPU/Emit/Instructions.h"

namespace attn::gpu {

using simt::Offset;

/// A row and a column that differ among threads.
using ThreadOffset = std::array<Expr, 2>;

/// Where this thread's first register lies in a tile.
ThreadOffset getThreadOffset(Emitter &b, simt::RegistersAttr layout);
/// Whether this thread is the first of those that hold the same elements.
Expr isFirstHolder(Emitter &b, simt::RegistersAttr layout);

mlir::Value toVector(Emitter &b, llvm::ArrayRef<mlir::Value> elements);
/// Takes a vector or a struct apart.
llvm::SmallVector<mlir::Value> toElements(Emitter &b, mlir::Value whole);
/// The type of an instruction's `count` results.
mlir::Type structOf(mlir::Type element, int64_t count);

/// A thread's share of each register tile. A register holds one element, or
/// two halves, and is a stack slot until LLVM promotes it.
class Registers {
public:
  explicit Registers(Emitter &b) : b(b) {}

  void allocate(mlir::Value tile);
  mlir::Value get(mlir::Value tile, int64_t number);
  void set(mlir::Value tile, int64_t number, mlir::Value value);
  /// Sets the elements from number `first` on.
  void setElements(mlir::Value tile, int64_t first,
                   llvm::ArrayRef<mlir::Value> elements);
  int64_t count(mlir::Value tile) { return std::ssize(slots[tile]); }

private:
  Emitter &b;
  llvm::DenseMap<mlir::Value, llvm::SmallVector<mlir::Value>> slots;
};

/// The addresses of a tile in shared memory.
struct SharedTile {
  SharedTile(Emitter &b, mlir::Value tile);

  /// The part of an address that is the same for all of a thread's elements.
  Expr locate(const ThreadOffset &thread) const;
  /// `element` must have no bit in common with the thread's own offset.
  Expr address(const Expr &located, Offset element) const;
  /// The distance from the start, before swizzling.
  Expr distance(const Expr &row, const Expr &column) const;
  int64_t panelBytes() const { return shape[0] * rowBytes; }

  Expr start;
  Offset shape;
  int64_t elementBytes, swizzle;
  /// Of one panel.
  int64_t rowBytes;
};

} // namespace attn::gpu

#endif // ATTN_GPU_DISTRIBUTE_PLACES_H
