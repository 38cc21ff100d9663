#ifndef ATTN_SIMPLIFY_REFUSAL_H
#define ATTN_SIMPLIFY_REFUSAL_H

#include "Graph/Builder.h"

namespace attn::graph {

/// Ends a rewrite, after an error has been reported. It never leaves the
/// function that a pass calls.
struct Refusal {};

inline mlir::Value orRefuse(GraphBuilder::Result built) {
  if (failed(built))
    throw Refusal();
  return *built;
}

} // namespace attn::graph

#endif // ATTN_SIMPLIFY_REFUSAL_H
