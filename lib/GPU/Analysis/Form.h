#ifndef ATTN_GPU_ANALYSIS_FORM_H
#define ATTN_GPU_ANALYSIS_FORM_H

#include "Codegen/Evaluator.h"
#include "GPU/Analysis/Body.h"
#include "GPU/Analysis/Precision.h"
#include "GPU/Tiles.h"

namespace attn::gpu {

using AxisList = llvm::SmallVector<mlir::Value, 4>;

/// The terms in a tensor-core instruction.
inline constexpr int64_t instructionDepth = 16;

/// Marks the additions that put the pieces of a stored operand together.
inline constexpr llvm::StringLiteral piecesName = "kernel.pieces";

/// A matrix as tensor cores take it: a sum of one to three pieces of 16 bits,
/// each rounded from what the earlier ones left.
struct TileOperand {
  /// A *line* is a row or a column of the sweep, and its *features* are the
  /// depth or the width. A tile's own rows are lines unless it is transposed.
  const AxisList &getMajorAxes() const {
    return isTransposed ? features : lines;
  }
  const AxisList &getMinorAxes() const {
    return isTransposed ? lines : features;
  }

  mlir::Value value;
  mlir::Type type;
  int64_t pieces = 1;
  AxisList lines, features;
  bool isTransposed = false;
  /// The load of each piece, if they can be copied as they lie.
  llvm::SmallVector<kernel::LoadOp, 3> copies;
};

/// Rounds an f32 to pieces. Unless `keepsInfinity`, an infinity becomes NaN.
llvm::SmallVector<Expr> splitIntoPieces(Expr value, mlir::Type type,
                                        int64_t pieces, bool keepsInfinity);

/// Which pieces of two operands to multiply, in order.
using PiecePairs = llvm::SmallVector<std::pair<int64_t, int64_t>>;
/// Leaves out the products of small pieces.
PiecePairs pairPieces(int64_t left, int64_t right, int64_t precision);

/// A temporary that only tensor cores read is rounded when it is written.
void storeInPieces(mlir::memref::AllocOp alloc);

/// A sweep as the GPU sees it, before any code is emitted.
struct Form {
  struct DotProduct {
    PiecePairs getPiecePairs() const;
    /// An ordered dot takes all its pieces through one instruction's terms
    /// before the next, since the depth of a tile differs between sweeps. At
    /// full precision, each such sum starts from zero.
    bool sumsApart() const {
      return op.getOrdered() && precision == fullPrecision;
    }

    mutable tile::ContractOp op;
    TileOperand row, column;
    int64_t precision;
  };
  /// A product of weights and values.
  struct Consumer {
    const tile::Reduction *sum;
    TileOperand values;
    int64_t weightPieces = 1;
  };

  explicit Form(kernel::SweepOp op);
  Form(const Form &) = delete;
  Form &operator=(const Form &) = delete;

  bool hasProducts() const { return !dots.empty() || !consumers.empty(); }
  const Consumer &getConsumer(const tile::Reduction &sum) const {
    return *std::ranges::find(consumers, &sum, &Consumer::sum);
  }
  bool sumsDotsApart() const {
    return llvm::any_of(dots, std::mem_fn(&DotProduct::sumsApart));
  }
  bool accumulates() const { return !program.reductions.empty(); }
  /// The axes that the predicates vary along.
  Body::Set getTestedAxes() const {
    return body.of(program.predicates.getAll());
  }
  llvm::SmallVector<const TileOperand *> getOperands() const;
  /// Whether no operand has to be computed.
  bool isAllCopied() const;

  /// The values that vary along `role` alone, where the weights take them up.
  llvm::SmallVector<mlir::Value> findLineValues(Role role) const {
    if (!accumulates())
      return {};
    return attn::findLineValues(body, role, program.getInputs());
  }

  /// The features of each tile, padded to whole instructions.
  int64_t getTileDepth(const DotProduct &dot, const GPUTiles &tiles) const;
  int64_t getTileWidth(const Consumer &consumer, const GPUTiles &tiles) const;
  /// Whether some depth takes several steps.
  bool isStepped(const GPUTiles &tiles) const;
  /// The dot whose keys are this consumer's values too, or null.
  const DotProduct *findSharedKeys(const Consumer &consumer,
                                   const GPUTiles &tiles) const;

  bool keysAreValues(const GPUTiles &tiles) const {
    return llvm::any_of(consumers, [&](auto &its) {
      return findSharedKeys(its, tiles) != nullptr;
    });
  }

  kernel::SweepOp op;
  Body body;
  tile::TileProgram program;
  /// See `getPrecision`.
  int64_t precision;
  /// Rows that the predicates cannot tell apart are neighbours.
  AxisList rows;
  /// Column axes that repeat the whole matrix, such as the heads of a group,
  /// and the others. A tile stays within one repeat.
  AxisList repeats, columns;
  llvm::SmallVector<DotProduct, 2> dots;
  llvm::SmallVector<Consumer, 2> consumers;

private:
  void orderAxes();
  TileOperand describe(mlir::Value value, AxisList lines, AxisList features,
                       bool inF16, int64_t pieces) const;
};

} // namespace attn::gpu

#endif // ATTN_GPU_ANALYSIS_FORM_H
