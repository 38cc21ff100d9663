// Differentiation, from graphs to graphs.

#ifndef ATTN_AUTODIFF_PASSES_H
#define ATTN_AUTODIFF_PASSES_H

#include "Autodiff/Derivative.h"
#include "Graph/GraphOps.h"

#include "mlir/Pass/Pass.h"

namespace attn::autodiff {

/// Turns a graph without calls into a derivative of itself:
///
///     attn.graph @f(%x: float[T,M], %w: float[M,N]) -> (y) {
///       %y = attn.einsum "tm,mn->tn" %x, %w
///
/// becomes, as the gradient with respect to `w`,
///
///     attn.graph @f_gradient(%x: float[T,M], %w: float[M,N], %d_y: float[T,N])
///         -> (y, d_w: like %w) {
///       %y = attn.einsum "tm,mn->tn" %x, %w
///       %d_w = attn.einsum "tn,tm->mn" %d_y, %x
///
/// `wrt` names inputs and `of` names results; an empty list stands for all that
/// are floats. The graph is unusable after a failure.
mlir::LogicalResult derive(graph::GraphOp graph, Derivative kind,
                           llvm::ArrayRef<std::string> wrt,
                           llvm::ArrayRef<std::string> of);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "Autodiff/Passes.h.inc"

} // namespace attn::autodiff

#endif // ATTN_AUTODIFF_PASSES_H
