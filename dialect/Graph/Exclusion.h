#ifndef ATTN_GRAPH_EXCLUSION_H
#define ATTN_GRAPH_EXCLUSION_H

#include "Graph/GraphOps.h"

namespace attn::graph {

/// Whether `tensor` may have excluded elements, given which of the tensors that
/// its op reads may.
bool mayBeExcluded(mlir::OpResult tensor,
                   llvm::function_ref<bool(mlir::Value)> readMayBe);

} // namespace attn::graph

#endif // ATTN_GRAPH_EXCLUSION_H
