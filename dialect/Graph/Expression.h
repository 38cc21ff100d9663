// From formulas to the regions of ops.

#ifndef ATTN_GRAPH_EXPRESSION_H
#define ATTN_GRAPH_EXPRESSION_H

#include "Graph/Formula.h"
#include "Graph/Pattern.h"

namespace attn::graph {

/// The indices that an expression ranges over.
struct IndexDomain {
  Labels labels;
  Shape shape;

  static mlir::FailureOr<IndexDomain>
  of(mlir::Location loc, llvm::StringRef pattern, mlir::Value tensor);
  /// Sizes each label by `sizes`, or by an axis that it subscripts in `body`.
  static mlir::FailureOr<IndexDomain> infer(mlir::Location loc,
                                            llvm::StringRef pattern,
                                            const Formula &body,
                                            const NamedSizes &sizes);

  /// One for each axis of the tensor, with no `...` among them.
  mlir::FailureOr<std::vector<Formula>>
  getSubscripts(mlir::Location loc, const Formula &read) const;
};

/// Fills the empty `region` so that it yields `values`, promoted to `wanted` if
/// that is given and is wider.
mlir::LogicalResult buildExpression(mlir::Region &region,
                                    const IndexDomain &domain,
                                    llvm::ArrayRef<Formula> values,
                                    mlir::Type wanted = {});

/// The same for values that must be integers.
mlir::LogicalResult buildSubscripts(mlir::Region &region,
                                    const IndexDomain &domain,
                                    llvm::ArrayRef<Formula> subscripts);

} // namespace attn::graph

#endif // ATTN_GRAPH_EXPRESSION_H
