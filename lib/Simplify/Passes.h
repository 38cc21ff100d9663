// Rewrites from graphs to graphs.

#ifndef ATTN_SIMPLIFY_PASSES_H
#define ATTN_SIMPLIFY_PASSES_H

#include "Graph/GraphOps.h"

#include "mlir/Pass/Pass.h"

namespace attn::graph {

/// Leaves only the entry graph, with no calls in it. A callee sees the leading
/// axes of its arguments as one:
///
///     %y = attn.call @f(%x)
///
/// becomes
///
///     %x.merged = attn.rearrange "abc->(ab)c" %x
///     %f.out = ...
///     %y = attn.rearrange "(ab)c->abc" %f.out sizes (a = B, b = H)
///
/// It also numbers the dropouts, since each call has its own copies of them.
/// The module is unusable after a failure.
mlir::LogicalResult inlineCalls(mlir::ModuleOp module);

/// Gives the least unused stream to each dropout that has none, in order.
void numberDropouts(GraphOp graph);

/// Puts all dropouts on stream 0 if `graph` is a derivative that was saved
/// before there were streams.
void migrateDropouts(GraphOp graph);

/// Refuses a sum of terms under different masks that reaches a contraction, a
/// reduction or a result with no softmax or exp between.
mlir::LogicalResult checkMixedSums(GraphOp graph);

/// Makes a graph pass that check, with the same results. A derivative may hold
/// such sums on purpose.
void allowMixedSums(GraphOp graph);

/// Leaves a softmax's masked weights only where an excluded element would do
/// the same. For weights %p and %r,
///
///     %w = attn.map "qt" (%p + %r)
///
/// becomes
///
///     %w = attn.map "qt" ((if present(%p) then %p else 0.0) +
///                         (if present(%r) then %r else 0.0))
///     %w_1 = attn.mask "qt" %w where (present(%p) or present(%r))
mlir::LogicalResult expandMaskedWeights(GraphOp graph);

/// Replaces `op` by one that also gives its log-sum-exp, maximum and total.
void askForStatistics(SoftmaxOp op);

/// Removes the ops that no result needs, and those that repeat an earlier one.
void simplify(GraphOp graph);

/// Turns each einsum of three or more operands into pairwise ones:
///
///     %o = attn.einsum "qd,td,te->qe" %q, %k, %v
///
/// becomes
///
///     %o.part = attn.einsum "td,te->de" %k, %v
///     %o = attn.einsum "qd,de->qe" %q, %o.part
///
/// A label that only one operand has is summed in that operand first. An einsum
/// that pairs two lengths is merged into the only einsum that reads it, if
/// another order then avoids the pair.
mlir::LogicalResult orderContractions(GraphOp graph);

/// Multiplies by a table, in place of the vectors that are read from it for
/// each query and key:
///
///     %v = attn.map "qte" (%table[%entry[q, t], e])
///     %o = attn.einsum "qt,qte->qe" %p, %v
///
/// becomes, in outline,
///
///     %o.by_entry = attn.scatter "qt" %p into [Q,N] at [q, %entry[q, t]]
///     %o = attn.einsum "qn,ne->qe" %o.by_entry, %table
///
/// A sum along the vectors becomes a product with the table, and a read of it.
mlir::LogicalResult contractTables(GraphOp graph);

/// Sums that take the same weights of a softmax become slices of one sum, of
/// their values side by side.
mlir::LogicalResult joinSums(GraphOp graph);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "Simplify/Passes.h.inc"

} // namespace attn::graph

#endif // ATTN_SIMPLIFY_PASSES_H
