#ifndef ATTN_DSL_GRAPHSTATE_H
#define ATTN_DSL_GRAPHSTATE_H

#include "Compiler/Spec.h"
#include "DSL/Node.h"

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

  struct Result {
    std::string name;
    mlir::Value value;
    mlir::Type declaredType;
    Origin origin;
  };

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
  Origin origin;
  std::vector<Result> results;
};

} // namespace attn::dsl

#endif // ATTN_DSL_GRAPHSTATE_H
