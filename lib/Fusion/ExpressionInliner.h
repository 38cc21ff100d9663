#ifndef ATTN_FUSION_EXPRESSIONINLINER_H
#define ATTN_FUSION_EXPRESSIONINLINER_H

#include "Fusion/Inliner.h"
#include "Graph/Ranges.h"

namespace attn::fusion {

/// Evaluates one expression of a graph op at a position, giving the language's
/// meaning to the ops that upstream leaves undefined at their edges.
class ExpressionInliner {
public:
  /// The expression's indices range over the axes of `domain`.
  ExpressionInliner(Inliner &inliner, mlir::Region &expression,
                    mlir::Value domain, llvm::ArrayRef<Index> indices);

  ExpressionInliner &replacing(mlir::Value value, const Expr &known) {
    values[value] = {{known}};
    return *this;
  }
  Element run();
  /// For an expression that yields indices into `tensor`. `effects` takes their
  /// exclusion and faults.
  Indices runSubscripts(mlir::Value tensor, Element &effects);

private:
  struct Scalar {
    Element element;
    /// Whether the indices that this was computed from are in range.
    Expr valid = true;
  };

  void evaluateAll();
  Indices getIndices(mlir::Value tensor, mlir::ValueRange subscripts,
                     Element &effects);
  Scalar evaluate(mlir::Value value);
  Expr apply(mlir::Operation *op, llvm::ArrayRef<Expr> operands);
  Expr divide(mlir::Operation *op, const Expr &x, const Expr &y);

  Inliner &inliner;
  Emitter &b;
  mlir::Region &expression;
  llvm::ArrayRef<Size> shape;
  Indices indices;
  graph::Ranges ranges;
  llvm::DenseMap<mlir::Value, Scalar> values;
};

} // namespace attn::fusion

#endif // ATTN_FUSION_EXPRESSIONINLINER_H
