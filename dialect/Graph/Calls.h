#ifndef ATTN_GRAPH_CALLS_H
#define ATTN_GRAPH_CALLS_H

#include "Graph/Sizes.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/ValueRange.h"

#include <mutex>

namespace attn::graph {

class GraphOp;

/// What a caller must know of a graph.
struct Callee {
  mlir::StringAttr name;
  mlir::ArrayAttr inputNames;
  mlir::DenseI32ArrayAttr broadcastAxes;
  llvm::SmallVector<mlir::Type> inputTypes, resultTypes;

  static Callee of(GraphOp graph);
};

/// The callee's sizes in the caller's terms.
struct CallBinding {
  /// Here `...` is the product of `leadingAxes`.
  NamedSizes sizes;
  Shape leadingAxes;
  llvm::SmallVector<mlir::Type> resultTypes;

  static mlir::FailureOr<CallBinding>
  bind(mlir::Location loc, const Callee &callee, mlir::ValueRange arguments);

  /// The shape in the caller of one of the callee's types.
  Shape getCallerShape(mlir::Type type) const;
};

/// The file of the standard library that defines `graph`, or "".
llvm::StringRef findLibraryOf(llvm::StringRef graph);

/// The graphs that have been parsed so far, file by file. A call is written
/// without types, and MLIR gives an op's parser no other way to see the ops
/// above it.
class DeclaredGraphs {
public:
  void declare(mlir::Location where, Callee callee);
  /// Reports an error if the file of `where` has declared no such graph.
  mlir::FailureOr<Callee> lookup(mlir::Location where, llvm::StringRef name);

private:
  std::mutex mutex;
  std::map<std::string, std::map<llvm::StringRef, Callee>> files;
};

} // namespace attn::graph

#endif // ATTN_GRAPH_CALLS_H
