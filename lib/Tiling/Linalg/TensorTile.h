// Tiles as tensors, and the linalg ops that make one from others.

#ifndef ATTN_TILING_LINALG_TENSORTILE_H
#define ATTN_TILING_LINALG_TENSORTILE_H

#include "Codegen/Evaluator.h"

namespace attn::tiling {

/// A tensor with one dimension for each strip, such as rows by columns.
struct TensorTile {
  mlir::Value tensor;
  llvm::SmallVector<Strip, 2> strips;

  TensorTile with(mlir::Value other) const { return {other, strips}; }
};

/// A tile whose elements are undefined.
TensorTile makeEmpty(Emitter &b, llvm::ArrayRef<Strip> strips, mlir::Type type);
TensorTile makeFilled(Emitter &b, llvm::ArrayRef<Strip> strips, mlir::Type type,
                      double value);

/// Gets the elements of the inputs and then of the outputs, and gives the
/// outputs' new elements.
using ElementFunction = llvm::function_ref<llvm::SmallVector<Expr, 3>(
    llvm::ArrayRef<Expr> elements)>;

/// A `linalg.generic` with a loop for each strip of its operands, which line up
/// by their roles. It sums along those that the outputs lack.
llvm::SmallVector<TensorTile, 3> mapTiles(Emitter &b,
                                          llvm::ArrayRef<TensorTile> inputs,
                                          llvm::ArrayRef<TensorTile> outputs,
                                          ElementFunction body);

/// Combines `input` into `output` along the strips that the latter lacks.
TensorTile reduceTile(Emitter &b, const TensorTile &input,
                      const TensorTile &output,
                      mlir::arith::AtomicRMWKind kind);

/// Adds a product of two matrices to `sum`. They line up by their roles.
TensorTile multiplyTiles(Emitter &b, const TensorTile &left,
                         const TensorTile &right, const TensorTile &sum);

/// The values of a kernel's body that are known as whole tiles.
using KnownTiles = llvm::MapVector<mlir::Value, TensorTile>;

/// Evaluates a value at each position of `strips`, unless it is known.
TensorTile evaluateTile(const Evaluator &outer, llvm::ArrayRef<Strip> strips,
                        const KnownTiles &known, mlir::Value value);

/// An operand of a product. It is a view of memory if it lies there as it is.
TensorTile stageOperand(const Evaluator &outer, llvm::ArrayRef<Strip> strips,
                        mlir::Value operand);

/// Runs `body` in scalar loops over `strips`, for its side effects.
void forEachElement(const Evaluator &outer, llvm::ArrayRef<Strip> strips,
                    const KnownTiles &known,
                    llvm::function_ref<void(Evaluator &)> body);

} // namespace attn::tiling

#endif // ATTN_TILING_LINALG_TENSORTILE_H
