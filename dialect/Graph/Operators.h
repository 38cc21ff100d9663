// The one table that ties the spelling of an operator to its ops. The parser,
// the builder, the printer and the verifier all read it.

#ifndef ATTN_GRAPH_OPERATORS_H
#define ATTN_GRAPH_OPERATORS_H

#include "Graph/Formula.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace attn::graph {

/// How tightly an operator binds, loosest first.
enum class Precedence { If, Or, And, Not, Compare, Sum, Product, Sign, Call };

inline Precedence tighter(Precedence precedence) {
  return Precedence(static_cast<int>(precedence) + 1);
}

struct Operator {
  llvm::StringRef spelling;
  unsigned arity;
  Precedence precedence;
  /// The ops for integers and for floats. Where both are empty, the builder
  /// writes the operator in terms of others.
  llvm::StringRef integerOp = {}, floatOp = {};
  mlir::arith::CmpIPredicate integerPredicate = {};
  mlir::arith::CmpFPredicate floatPredicate = {};
  /// What it gives, if it is a cast.
  std::optional<ScalarType> castType = {};

  /// The type that the operands of arithmetic or a comparison are promoted to.
  ScalarType promote(llvm::ArrayRef<Formula> operands) const;
  bool isFunction() const { return precedence == Precedence::Call; }
  bool isInfix() const { return arity == 2 && !isFunction(); }
  bool isComparison() const { return precedence == Precedence::Compare; }
};

/// An operator comes before any other whose spelling is a prefix of its own,
/// and before any that borrows its op.
llvm::ArrayRef<Operator> getOperators();

/// Null if there is none.
const Operator *findOperator(llvm::StringRef spelling, unsigned arity);
const Operator *findOperator(mlir::Operation *op);

/// Whether `op` only changes the type of a number.
bool isConversion(mlir::Operation *op);
/// The cast that gives such an op.
llvm::StringRef spellConversion(mlir::Operation *op);

} // namespace attn::graph

#endif // ATTN_GRAPH_OPERATORS_H
