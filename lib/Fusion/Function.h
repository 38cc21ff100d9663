#ifndef ATTN_FUSION_FUNCTION_H
#define ATTN_FUSION_FUNCTION_H

#include "Codegen/Emitter.h"
#include "Fusion/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace attn::fusion {

/// A tensor in memory.
struct Buffer {
  mlir::Value memref;
  DType type = DType::F32;
  /// Whether the graph's first axis is `...`, which is several of the memref's.
  bool hasLeadingAxes = false;
  std::string name = {};
};

/// The memory that some kernels touch.
struct Footprint {
  Footprint() = default;
  /// For a kernel, or a loop of them. `identify` gives one value for all the
  /// memrefs that may share memory.
  Footprint(mlir::Operation *kernels,
            llvm::function_ref<mlir::Value(mlir::Value)> identify);

  void add(const Footprint &other);
  /// Whether the order of the two matters.
  bool conflictsWith(const Footprint &other) const;

  llvm::DenseSet<mlir::Value> reads, writes;
  bool hasChecks = false;
};

/// The function that a graph becomes: its arguments, sizes, temporaries and
/// kernels.
class Function {
public:
  Function(graph::GraphOp graph, const Specialization &facts);

  const Specialization &getFacts() const { return facts; }
  const Signature &getSignature() const { return signature; }
  DType getRealType() const { return facts.getRealType(signature); }
  const Buffer &getInput(unsigned number) const { return tensors[number]; }
  const Buffer &getResult(unsigned number) const {
    return tensors[inputCount + number];
  }
  llvm::ArrayRef<mlir::Value> getLeadingSizes() const { return leadingSizes; }

  /// Emits ahead of all kernels.
  Emitter &getPrologue() { return b; }
  /// An index that every kernel can use.
  mlir::Value getSize(const SizeExpr &size);
  /// The reverse of `getSize`.
  std::optional<SizeExpr> findSize(mlir::Value value) const;
  /// `size`, but zero when the call passes both buffers the same memory.
  mlir::Value getSizeUnlessSame(mlir::Value size, const Buffer &from,
                                const Buffer &to);
  mlir::Value atMostOne(mlir::Value size);
  /// The extent that a result has along one of its memref's axes, and how many
  /// of the `whole` extent's positions share each of its own.
  std::pair<mlir::Value, mlir::Value>
  splitIfBroadcast(const Buffer &result, size_t axis, mlir::Value whole);

  /// `extents` are those of `what.shape`, unless they are given.
  Buffer allocate(Temporary what, DType type, mlir::ValueRange extents = {});
  Buffer allocate(std::string name, llvm::ArrayRef<SizeExpr> shape,
                  DType type) {
    return allocate({std::move(name), shape}, type);
  }
  /// By their memrefs.
  llvm::MapVector<mlir::Value, Temporary> temporaries;

  /// Where kernels are built, until they are appended or erased.
  mlir::Operation *getEnd() { return op.front().getTerminator(); }
  void append(mlir::Operation *kernel, KernelSummary summary);
  KernelSummary &getSummary(mlir::Operation *kernel) {
    return summaries.at(kernel);
  }
  /// In order.
  llvm::SmallVector<mlir::Operation *> getKernels() const {
    return kernel::getKernels(op);
  }
  /// Takes a result to be the memory of the input that it updates.
  Footprint getFootprint(mlir::Operation *kernels) const;

  void dropRepeatedChecks();
  void dropUnreadTemporaries();
  /// Sees that a refused call changes nothing. Checks move ahead of all that
  /// they can. A result that is still written before one is *staged*: made in
  /// the workspace, and copied out at the end.
  void moveChecksFirst();
  Fused finish();
  void erase() { op.erase(); }

private:
  Expr emitAtom(const SizeExpr::Atom &atom);
  Expr emitTerm(const SizeExpr::Term &term);
  void stage(unsigned result);

  const Specialization &facts;
  Signature signature;
  mlir::func::FuncOp op;
  Emitter b;
  size_t inputCount;
  llvm::SmallVector<Buffer> tensors;
  llvm::DenseMap<mlir::Value, mlir::Value> updatedInputs;
  /// For a result, the `select` that skips its copy in a call in place.
  llvm::DenseMap<mlir::Value, mlir::Value> inPlaceTests;
  llvm::SmallVector<mlir::Value> leadingSizes;
  llvm::StringMap<mlir::Value> sizes;
  llvm::DenseMap<mlir::Value, SizeExpr> meanings;
  std::map<mlir::Operation *, KernelSummary> summaries;
};

/// The ops of a kernel that write, each with its memref.
llvm::SmallVector<std::pair<mlir::Operation *, mlir::Value>>
getWrites(mlir::Operation *kernel);

/// Erases the ops of a kernel whose results nothing uses.
void eraseDeadCode(mlir::Operation *kernel);

} // namespace attn::fusion

#endif // ATTN_FUSION_FUNCTION_H
