#ifndef ATTN_FUSION_PASSES_H
#define ATTN_FUSION_PASSES_H

#include "Kernel/KernelOps.h"
#include "Plan/Plan.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace attn::fusion {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "Fusion/Passes.h.inc"

using graph::Analysis;
using graph::Contraction;
using graph::Weighting;

/// What `attn-specialize` records.
struct RecordedFacts {
  Specialization facts;
  /// The class of every row count, as by classifyRows.
  int64_t fewRows = 0;
  bool isForGPU = false;
};
/// Empty unless they are valid.
std::optional<RecordedFacts> getRecordedFacts(graph::GraphOp graph);

/// What a kernel does, in the graph's names.
struct KernelSummary {
  struct NamedAxis {
    kernel::Role role;
    char label;
    SizeExpr size;
    /// Whether a loop over blocks takes it a stretch at a time.
    bool isCut = false;
    /// Whether the next axis has its positions, in a call that broadcasts it.
    bool isSummedIfBroadcast = false;
  };
  /// "sweep", "loop", "copy" or "check".
  std::string form;
  std::vector<std::string> fused, writes;
  std::vector<NamedAxis> axes;
  /// Multiply-adds for each element of a sweep's matrix.
  SizeExpr productsPerElement;
  /// The row count that selects between a sweep's two layouts.
  std::optional<SizeExpr> rowCount = {};
  /// The loop over blocks that it is in, counted from 1.
  int64_t loop = 0;
};

/// A value that kernels hand each other, or compute again.
struct Temporary {
  std::string name;
  graph::Shape shape;
  /// Why it has its home.
  std::string reason = {};
  plan::Home home = plan::Home::Stored;
  DType type = DType::F32;
  mlir::LocationAttr loc = {};
};

struct Fused {
  /// Describes the function's kernel at `position`, even after merging.
  KernelSummary summarize(mlir::Operation *kernel, size_t position) const;
  std::vector<SizeExpr> getRowCounts() const;
  /// Marks the sweeps of `module` that have few rows, before any are merged.
  void
  classifyRows(mlir::ModuleOp module,
               llvm::function_ref<int64_t(const SizeExpr &)> findClass) const;

  /// In the order of the function's kernels.
  std::vector<KernelSummary> kernels;
  std::vector<Temporary> temporaries;
};

/// Plans a graph, and replaces it with a function whose arguments are its
/// inputs, its results and its sizes. `facts.fewRows` is not read.
mlir::FailureOr<Fused> fuse(graph::GraphOp graph, const Specialization &facts,
                            const plan::Costs &costs);

} // namespace attn::fusion

#endif // ATTN_FUSION_PASSES_H
