// A spec that a program wrote can say which of the program's lines made each
// op, so that messages point there:
//
//   %s = attn.einsum "qd,td->qt" %q, %k {origin = "model.cpp:12"}

#ifndef ATTN_COMPILER_ORIGINS_H
#define ATTN_COMPILER_ORIGINS_H

#include "Graph/GraphOps.h"

namespace attn {

/// Writes the location of each op into its `origin`.
void recordOrigins(graph::GraphOp graph);

/// Moves each `origin` back into the location of its op.
void applyOrigins(mlir::ModuleOp module);

} // namespace attn

#endif // ATTN_COMPILER_ORIGINS_H
