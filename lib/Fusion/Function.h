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

/// The function that a graph becomes: its arguments, sizes, temporaries and
/// list of kernels.
class Function {
public:
  Function(graph::GraphOp graph, const Specialization &facts);

  const Specialization &getFacts() const { return facts; }
  const Buffer &getInput(unsigned number) const { return tensors[number]; }
  const Buffer &getResult(unsigned number) const {
    return tensors[inputCount + number];
  }
  /// Makes `buffer` stand for a result, and returns what did before.
  Buffer exchangeResult(unsigned number, Buffer buffer) {
    return std::exchange(tensors[inputCount + number], std::move(buffer));
  }
  llvm::ArrayRef<mlir::Value> getLeadingSizes() const { return leadingSizes; }

  /// An index that every kernel can use.
  mlir::Value getSize(const SizeExpr &size);
  /// `size`, but zero when the call passes both buffers the same memory.
  mlir::Value getSizeUnlessSame(mlir::Value size, const Buffer &a,
                                const Buffer &b);
  mlir::Value atMostOne(mlir::Value size);
  /// The extent that a result has along one of its memref's axes, and how many
  /// of the `whole` extent's positions share each of its own.
  std::pair<mlir::Value, mlir::Value>
  splitIfBroadcast(const Buffer &result, size_t axis, mlir::Value whole);
  Buffer allocate(std::string name, llvm::ArrayRef<SizeExpr> shape, DType type);
  /// Warns that a temporary is stored, unless nothing comes to read it.
  void warnIfKept(const Buffer &buffer, mlir::Location loc, std::string reason);

  /// Where kernels are built, until they are appended or erased.
  mlir::Operation *getEnd() { return op.front().getTerminator(); }
  void append(mlir::Operation *kernel, KernelSummary summary);
  /// The class of a sweep's row count, as by classifyRows.
  int64_t classifyRowCount(const SizeExpr &rows, const SizeExpr &columns,
                           const SizeExpr &products);

  void dropUnreadTemporaries();
  /// Moves checks ahead of all that they can, and returns the numbers of the
  /// results that are still written before one.
  llvm::SmallVector<unsigned> moveChecksFirst();
  Fused finish();
  void erase() { op.erase(); }

private:
  Expr emitAtom(const SizeExpr::Atom &atom);
  Expr emitTerm(const SizeExpr::Term &term);

  const Specialization &facts;
  Signature signature;
  mlir::func::FuncOp op;
  /// Emits ahead of all kernels.
  Emitter b;
  size_t inputCount;
  llvm::SmallVector<Buffer> tensors;
  llvm::SmallVector<std::pair<Buffer, graph::Shape>, 0> temporaries;
  llvm::DenseMap<mlir::Value, std::pair<mlir::Location, std::string>> warnings;
  llvm::SmallVector<mlir::Value> leadingSizes;
  llvm::StringMap<mlir::Value> sizes;
  llvm::SmallVector<std::pair<mlir::Operation *, KernelSummary>, 0> kernels;
  std::vector<SizeExpr> rowCounts;
};

/// The ops of a kernel that write, each with its memref.
llvm::SmallVector<std::pair<mlir::Operation *, mlir::Value>>
getWrites(mlir::Operation *kernel);

/// The memory that some kernels touch.
struct Footprint {
  Footprint() = default;
  /// `identify` gives one value for all the memrefs that may share memory.
  Footprint(mlir::Operation *kernel,
            llvm::function_ref<mlir::Value(mlir::Value)> identify);

  void add(const Footprint &other);
  /// Whether the order of the two matters.
  bool conflictsWith(const Footprint &other) const;

  llvm::DenseSet<mlir::Value> reads, writes;
};

/// Erases the ops of a kernel whose results nothing uses.
void eraseDeadCode(mlir::Operation *kernel);

} // namespace attn::fusion

#endif // ATTN_FUSION_FUNCTION_H
