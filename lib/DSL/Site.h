#ifndef ATTN_DSL_SITE_H
#define ATTN_DSL_SITE_H

#include "Compiler/Spec.h"
#include "DSL/Node.h"
#include "Graph/Builder.h"
#include "attn/dsl/Ops.h"

namespace attn::dsl {

/// The IR behind a Graph, which its values keep alive.
class GraphState {
public:
  GraphState(std::string_view name, const Origin &origin);

  mlir::Location locate(const Origin &origin);

  /// Throws what MLIR reported, if `outcome` is a failure.
  void require(llvm::LogicalResult outcome);
  template <typename T>
  T require(mlir::FailureOr<T> outcome) {
    require(llvm::LogicalResult(outcome));
    return *std::move(outcome);
  }

  /// Imports the file of the standard library that defines `name`.
  graph::Callee findCallee(std::string_view name, const Origin &origin);

  /// The graph that this thread last gave an input or an op.
  static inline thread_local std::weak_ptr<GraphState> latest;

  mlir::MLIRContext context;
  llvm::SourceMgr noSources;
  Diagnostics diagnostics;
  mlir::ScopedDiagnosticHandler collector;
  mlir::OwningOpRef<mlir::ModuleOp> module;
  /// It has no `attn.return`; printing adds one to a copy.
  graph::GraphOp op;
  mlir::OpBuilder builder;
  /// Where the graph starts, and where its last result was added.
  Origin origin, end;
  std::vector<graph::NamedResult> results;
};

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
  graph::Formula getExpression(const LambdaBody &body,
                               llvm::StringRef labels) const;

  /// Throws if the op was refused.
  Value wrap(graph::GraphBuilder::Result result, std::string hints) const;

  const std::shared_ptr<GraphState> graph;
  const Origin origin;

private:
  graph::Formula translate(const Value &value, llvm::StringRef labels,
                           mlir::Location user) const;
};

} // namespace attn::dsl

#endif // ATTN_DSL_SITE_H
