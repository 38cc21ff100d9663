#ifndef ATTN_DSL_SITE_H
#define ATTN_DSL_SITE_H

#include "DSL/GraphState.h"
#include "Graph/Builder.h"
#include "attn/dsl/Ops.h"

namespace attn::dsl {

/// The value of an IndexFunction at the positions of one op.
struct LambdaBody {
  /// Runs the user's lambda, which may itself make ops, or throw.
  LambdaBody(const IndexFunction &function, size_t rank, const Origin &origin);
  LambdaBody(Value value, uint64_t lambda = 0)
      : value(std::move(value)), lambda(lambda) {}

  Value value;
  uint64_t lambda;
};

/// Where one op is added: the graph of its operands and the user's line. An op
/// whose operands read no input joins the graph that this thread last added to.
class Site {
public:
  Site(std::shared_ptr<GraphState> graph, Origin origin);
  Site(Span<Value> operands, const Origin &origin)
      : Site(findGraph(operands, origin), origin) {}

  graph::GraphBuilder build() const {
    return {graph->builder, graph->locate(origin)};
  }

  /// Adds the `map` that computes `value`, if no op has yet. Its elements are
  /// then promoted to `wanted`.
  mlir::Value getTensor(const Value &value, mlir::Type wanted = {}) const;
  llvm::SmallVector<mlir::Value> getTensors(Span<Value> values) const;
  /// For an op whose axes have the letters `labels`.
  graph::Expression getExpression(const LambdaBody &body,
                                  llvm::StringRef labels) const;

  /// Throws if the op was refused.
  Value wrap(graph::GraphBuilder::Result result, std::string hints) const;

  const std::shared_ptr<GraphState> graph;
  const Origin origin;

private:
  graph::Expression translate(const Value &value, llvm::StringRef labels,
                              mlir::Location user) const;
};

} // namespace attn::dsl

#endif // ATTN_DSL_SITE_H
