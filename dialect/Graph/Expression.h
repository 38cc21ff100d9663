#ifndef ATTN_GRAPH_EXPRESSION_H
#define ATTN_GRAPH_EXPRESSION_H

#include "Graph/Pattern.h"
#include "Graph/Sizes.h"

#include <variant>

namespace attn::graph {

/// A scalar expression as it is written, before it has types. It is a tree
/// first because a map's axes, which its region needs, follow from it.
struct Expression {
  using Number = std::variant<bool, int64_t, double>;
  enum class Kind {
    Literal,  // `number`
    Index,    // the letter `name`
    Ellipsis, // `...` among subscripts
    Size,     // `size`
    Tensor,   // `tensor` at the op's own indices
    Element,  // `tensor` at the subscripts `operands`
    Apply,    // the operator or function `name` on `operands`
  };
  /// Ordered so that mixing two types gives the greater.
  enum class Type { Boolean, Integer, F32, F64 };

  Kind kind;
  mlir::Location loc;
  std::string name = {};
  std::vector<Expression> operands = {};
  mlir::Value tensor = {};
  Number number = {};
  Size size = {};
  /// These two are filled in while the region is built.
  Type type = {};
  unsigned axis = 0;

  static Expression literal(mlir::Location loc, Number number) {
    return {.kind = Kind::Literal, .loc = loc, .number = number};
  }
  template <typename... Operands>
  static Expression apply(mlir::Location loc, llvm::StringRef name,
                          Operands &&...operands) {
    Expression result{Kind::Apply, loc, name.str()};
    (result.operands.push_back(std::forward<Operands>(operands)), ...);
    return result;
  }
};

/// The indices that an expression ranges over.
struct IndexDomain {
  Labels labels;
  Shape shape;

  static mlir::FailureOr<IndexDomain>
  of(mlir::Location loc, llvm::StringRef pattern, mlir::Value tensor);
  /// Sizes each label by `sizes`, or by an axis that it subscripts in `body`.
  static mlir::FailureOr<IndexDomain> infer(mlir::Location loc,
                                            llvm::StringRef pattern,
                                            Expression body,
                                            const NamedSizes &sizes);

  /// Gives each index its `axis`, and each tensor a subscript for every axis.
  mlir::LogicalResult resolve(Expression &expression) const;
};

/// Fills the empty `region` so that it yields `value`, promoted to `wanted` if
/// that is given and is wider.
mlir::LogicalResult buildExpression(mlir::Region &region,
                                    const IndexDomain &domain, Expression value,
                                    mlir::Type wanted = {});

/// Fills the empty `region` so that it yields the subscripts of `element`.
mlir::LogicalResult buildSubscripts(mlir::Region &region,
                                    const IndexDomain &domain,
                                    Expression element);
mlir::LogicalResult buildSubscripts(mlir::Region &region,
                                    const IndexDomain &domain,
                                    std::vector<Expression> subscripts);

} // namespace attn::graph

#endif // ATTN_GRAPH_EXPRESSION_H
