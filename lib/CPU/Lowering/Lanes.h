#ifndef ATTN_CPU_LOWERING_LANES_H
#define ATTN_CPU_LOWERING_LANES_H

#include "CPU/CPUOps.h"
#include "Codegen/Emitter.h"
#include "Kernel/KernelOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace attn::cpu {

/// A scalar of a loop body, as it is across the lanes of a vector.
struct Lanes {
  /// Lane 0's scalar if there is a step, and otherwise the whole vector.
  mlir::Value value;
  /// What each lane adds to the one before: zero if all are the same.
  std::optional<int64_t> step = 0;

  bool isUniform() const { return step == 0; }
};

/// A memref as flat memory.
struct FlatMemory {
  FlatMemory(Emitter &b, mlir::Value memref);

  mlir::Value buffer;
  Expr offset;
  llvm::SmallVector<Expr> strides;
};

/// A shuffle of two vectors of four lanes.
using Quad = std::array<int64_t, 4>;
/// The same shuffle within each four lanes, which every instruction set does
/// cheaply.
llvm::SmallVector<int64_t> repeatForEachQuad(Quad pattern, int64_t lanes);

/// Emits scalar ops for a number of lanes at once. Values stay scalar while
/// they are uniform or evenly spaced, which is how it finds contiguous memory.
class Widener {
public:
  Widener(Emitter &b, int64_t lanes) : b(b), lanes(lanes) {}

  /// Emits `op` on the given operands. The result is null if `op` has none.
  Lanes emit(mlir::Operation *op, llvm::ArrayRef<Lanes> operands);

  /// A vector, or with one lane a scalar.
  mlir::Value spread(const Lanes &x);
  Lanes varying(mlir::Value vector) const {
    return {vector, lanes == 1 ? std::optional<int64_t>(0) : std::nullopt};
  }

  /// Combines the lanes of each vector. The results come in runs of 1, or if
  /// there are a multiple of four, in vectors of 2 or 4.
  llvm::SmallVector<mlir::Value> reduce(mlir::vector::CombiningKind kind,
                                        mlir::ValueRange vectors, int64_t run);

  Lanes address(const FlatMemory &memory, llvm::ArrayRef<Lanes> indices);
  Lanes load(const FlatMemory &memory, const Lanes &address,
             const Lanes *guard = nullptr);
  void store(const Lanes &x, const FlatMemory &memory, const Lanes &address,
             const Lanes *guard = nullptr);

private:
  mlir::Type widen(mlir::Type type) const;
  Lanes emitPointwise(mlir::Operation *op, llvm::ArrayRef<Lanes> operands);

  void add(const Lanes &x, const FlatMemory &memory, const Lanes &address,
           const Lanes *guard);
  /// Loads, or adds a `term`.
  Lanes accessMostlyOne(const FlatMemory &memory, const Lanes &address,
                        const Lanes *guard, const Lanes *term);
  void prefetch(PrefetchOp op, const Expr &advance);
  Lanes reverse(const Lanes &x);

  Emitter &b;
  int64_t lanes;
};

/// Emits `op` as shuffles of `lanes` rows by four columns at a time. The
/// input's sizes must be multiples of those.
void vectorizeTranspose(Emitter &b, mlir::linalg::TransposeOp op,
                        int64_t lanes);

} // namespace attn::cpu

#endif // ATTN_CPU_LOWERING_LANES_H
