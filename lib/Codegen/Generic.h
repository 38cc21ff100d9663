#ifndef ATTN_CODEGEN_GENERIC_H
#define ATTN_CODEGEN_GENERIC_H

#include "Codegen/Emitter.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace attn {

/// Builds a `linalg.generic` body first, since that is what finds its operands.
class GenericBuilder {
public:
  /// Leaves `b` in the body of an op that has no operands yet.
  explicit GenericBuilder(Emitter &b);

  /// These add a block argument for one more input, or one more output.
  Expr read(mlir::Type element);
  void update(mlir::Type element, llvm::function_ref<Expr(Expr)> change);

  /// `maps` are those of the inputs and then of the outputs. A loop that some
  /// output lacks is a reduction. Leaves `b` after the op.
  void finish(mlir::ValueRange inputs, mlir::ValueRange outputs,
              llvm::ArrayRef<mlir::AffineMap> maps);

  mlir::linalg::GenericOp op;

private:
  Emitter &b;
  llvm::SmallVector<mlir::Value> yielded;
};

} // namespace attn

#endif // ATTN_CODEGEN_GENERIC_H
