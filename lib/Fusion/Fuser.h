#ifndef ATTN_FUSION_FUSER_H
#define ATTN_FUSION_FUSER_H

#include "Fusion/Inliner.h"
#include "Fusion/Orders.h"
#include "llvm/Support/SaveAndRestore.h"

namespace attn::fusion {

/// The largest score and the total of one input of a softmax.
struct Statistics {
  Buffer max, total;
};

/// Where a contraction's kernel writes: `buffer` takes `tensor`, which is made
/// from the contraction's result by the pointwise ops of `path`.
struct Destination {
  Buffer buffer;
  mlir::Value tensor;
  /// In order, the values after the contraction's result.
  llvm::SmallVector<mlir::Value> path = {};
};

/// Makes the kernels of a plan, on demand: asking for a value in memory emits
/// the kernel that computes it, and before that whatever it reads.
class Fuser {
public:
  Fuser(graph::GraphOp graph, const plan::Plan &plan,
        const Specialization &facts)
      : plan(plan), analysis(plan.analysis), function(graph, facts),
        graph(graph) {}

  mlir::FailureOr<Fused> run();

  Buffer getStored(mlir::Value tensor);
  /// A copy of a stored value, with `axis` moved to the end.
  Buffer getTransposed(mlir::Value tensor, unsigned axis);
  /// What the innermost kernel under construction computes.
  mlir::Value getReader() const { return reader; }
  /// Whether a stored value marks elements that are excluded.
  bool hasMarkers(mlir::Value tensor) const { return marked.contains(tensor); }
  Statistics getStatistics(graph::SoftmaxOp op, unsigned input);
  /// Non-null if a stored contraction is one part of a joint softmax, and has
  /// yet to be normalised.
  const Weighting *getPartialWeighting(mlir::Value tensor) const;
  bool mayProduce(mlir::Value tensor) const { return !plan.isInMemory(tensor); }
  void checkRate(graph::DropoutOp op);

  /// Adds a level of recursion for as long as the result lives. Fusion fails
  /// past the limits on depth and total work.
  llvm::SaveAndRestore<int64_t> descend(mlir::Value tensor);

  const plan::Plan &plan;
  const Analysis &analysis;
  Orders orders;
  bool hasFailed = false;

private:
  friend class ContractionKernel;

  // Fuser.cpp
  void refuse(mlir::Value tensor, llvm::StringRef limit);
  void checkLimits(mlir::Block &kernel, mlir::Value tensor);
  DType getStorage(mlir::Value tensor);
  /// The reason is that of the plan, unless one is given.
  Buffer allocateFor(mlir::Value tensor, std::string reason = "");
  void emitResult(unsigned number);
  void emitInto(mlir::Value tensor, const Buffer &buffer);
  bool findAnchor(mlir::Value tensor, bool isShared,
                  llvm::DenseSet<mlir::Value> &seen,
                  llvm::SmallVector<mlir::Value> &chain);
  void emitKernel(Form form, mlir::Value tensor,
                  llvm::function_ref<void(Inliner &)> build);
  /// The axes that are not `columns` are rows, or in a loop the batch.
  Indices addAxesOf(KernelBuilder &kernel, mlir::Value tensor,
                    llvm::ArrayRef<int64_t> columns = {});
  void emitLoop(mlir::Value tensor, const Buffer &buffer);

  // Kept.cpp
  void emitPointwise(mlir::OpResult tensor, const Buffer &buffer);

  // ContractionKernel.cpp
  void emitContraction(const Contraction &contraction, const Destination &to);
  void
  emitSweepThatShares(mlir::Value source,
                      llvm::function_ref<bool(const Contraction &)> shares);

  // Softmax.cpp
  Statistics allocateStatistics(graph::SoftmaxOp op, unsigned input);

  // Scans.cpp
  void emitScan(graph::ScanOp op, const Buffer &buffer);
  void emitIntegerReduction(const Contraction &contraction,
                            const Buffer &buffer);

  // Scatters.cpp
  void emitScatter(graph::ScatterOp op, const Buffer &buffer);
  void emitBroadcastResult(unsigned number);

  // Updates.cpp
  void snapshotUpdatedInputs();
  Buffer emitUpdate(graph::UpdateOp op);
  void emitWrites(graph::UpdateOp op, const Buffer &buffer);
  void emitCopy(mlir::Value tensor, const Buffer &from, const Buffer &to);

  Function function;
  graph::GraphOp graph;
  llvm::DenseMap<mlir::Value, Buffer> stored;
  /// By the weights that they belong to.
  llvm::DenseMap<mlir::Value, Statistics> statistics;
  std::map<const void *, Weighting> partials;
  llvm::DenseSet<mlir::Value> inProgress, marked, writtenResults;
  llvm::DenseSet<mlir::Operation *> checkedRates;
  llvm::DenseMap<std::pair<mlir::Value, unsigned>, Buffer> transposed;
  mlir::Value reader;
  int64_t depth = 0, steps = 0;
};

} // namespace attn::fusion

#endif // ATTN_FUSION_FUSER_H
