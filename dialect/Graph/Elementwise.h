// One view of all the ops whose elements each come from a few others, for
// analyses that need not tell those ops apart.

#ifndef ATTN_GRAPH_ELEMENTWISE_H
#define ATTN_GRAPH_ELEMENTWISE_H

#include "Graph/Formula.h"

namespace attn::graph {

/// The function of no arguments that stands for an excluded element.
inline constexpr llvm::StringLiteral excludedName = "excluded";

/// An element of the op's result, in terms of its indices. Empty if the op
/// combines whole rows, as a sum or a softmax does. A dropout's factor is left
/// out. So `mask "qt" %s where (t <= q)` gives
///
///     if t <= q then %s[q, t] else excluded
std::optional<Formula> describeElement(mlir::Operation *op);

} // namespace attn::graph

#endif // ATTN_GRAPH_ELEMENTWISE_H
