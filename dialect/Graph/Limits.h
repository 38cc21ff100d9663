// Bounds on what takes more than linear time, far above what models need.

#ifndef ATTN_GRAPH_LIMITS_H
#define ATTN_GRAPH_LIMITS_H

#include "mlir/IR/Block.h"
#include "mlir/IR/Location.h"
#include "mlir/IR/TypeRange.h"

namespace attn::graph {

constexpr size_t maxEinsumOperands = 64;
/// Of a concat or a softmax.
constexpr size_t maxOperands = 256;
/// Parsing, typing and printing recurse, so these protect the stack.
constexpr unsigned maxNesting = 200, maxExpressionSize = 1000;

/// Refuses a graph with too many inputs, results or names of sizes.
mlir::LogicalResult checkSignatureLimits(mlir::Location loc,
                                         mlir::TypeRange inputs,
                                         size_t results);

/// Refuses an expression that no text within the limits could give. In the
/// generic form a value may have many readers, and so be far larger when it is
/// written out.
mlir::LogicalResult checkExpressionLimits(mlir::Block &expression);

} // namespace attn::graph

#endif // ATTN_GRAPH_LIMITS_H
