// The names that users give their values. They live in locations, so they
// follow an op when it is cloned and never keep equal ops apart.

#ifndef ATTN_GRAPH_NAMES_H
#define ATTN_GRAPH_NAMES_H

#include "mlir/IR/Value.h"

#include <string>

namespace attn::graph {

/// The name of a tensor with its sigil, such as "%s". A value without a name
/// is called after its op: "%einsum".
std::string nameOf(mlir::Value tensor);
/// Those of all the op's results, without sigils.
llvm::SmallVector<std::string> getResultNames(mlir::Operation *op);

/// `loc` for an op whose results are called `names`, written without sigils.
mlir::Location withNames(mlir::Location loc,
                         llvm::ArrayRef<llvm::StringRef> names);
mlir::Location withoutNames(mlir::Location loc);
void setName(mlir::OpResult result, llvm::StringRef name);

/// "file:line", or "" if that is not known.
std::string describeLocation(mlir::Location loc);

/// "'x' is written 'y'" if `word` is from another language, or else "".
std::string explainForeign(llvm::StringRef word);

/// "; " and `explainForeign(name)` if there is one, "; did you mean 'x'?" if a
/// candidate is close to `name`, or else "".
std::string suggest(llvm::StringRef name,
                    llvm::ArrayRef<std::string> candidates);

/// "1 axis", "2 axes".
std::string countOf(size_t count, llvm::StringRef singular,
                    llvm::StringRef plural);
inline std::string countAxes(size_t count) {
  return countOf(count, "axis", "axes");
}

} // namespace attn::graph

#endif // ATTN_GRAPH_NAMES_H
