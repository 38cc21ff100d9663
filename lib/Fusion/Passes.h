#ifndef ATTN_FUSION_PASSES_H
#define ATTN_FUSION_PASSES_H

#include "Graph/GraphOps.h"
#include "Kernel/KernelOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace attn::fusion {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "Fusion/Passes.h.inc"

/// What `attn-specialize` has recorded, if that is valid.
std::optional<Specialization> getSpecialization(graph::GraphOp graph);

/// What a kernel does, in the graph's names.
struct KernelSummary {
  struct NamedAxis {
    kernel::Role role;
    char label;
    SizeExpr size;
  };
  /// "sweep", "loop", "copy" or "check".
  std::string form;
  std::vector<std::string> fused, writes;
  std::vector<NamedAxis> axes;
  /// Multiply-adds for each element of a sweep's matrix.
  SizeExpr productsPerElement;
};

struct Fused {
  /// Describes the function's kernel at `position`, even after merging.
  KernelSummary summarize(mlir::Operation *kernel, size_t position) const;

  /// In the order of the function's kernels.
  std::vector<KernelSummary> kernels;
  /// The name and shape of each temporary.
  std::vector<std::pair<std::string, graph::Shape>> temporaries;
  /// The row counts that select between a sweep's two layouts.
  std::vector<SizeExpr> rowCounts;
};

/// Replaces a graph with a function whose arguments are its inputs, its results
/// and its sizes.
mlir::FailureOr<Fused> fuse(graph::GraphOp graph, const Specialization &facts);

/// Fused::rowCounts, without changing the graph.
mlir::FailureOr<std::vector<SizeExpr>> findRowCounts(graph::GraphOp graph);

} // namespace attn::fusion

#endif // ATTN_FUSION_PASSES_H
