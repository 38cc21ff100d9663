#ifndef ATTN_COMPILER_SPECSTATE_H
#define ATTN_COMPILER_SPECSTATE_H

#include "Compiler/Spec.h"
#include "Graph/GraphOps.h"

#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/SourceMgr.h"

#include <mutex>

namespace attn {

class Report;

struct SpecState {
  const llvm::MemoryBuffer &getFile() const {
    return *sources.getMemoryBuffer(sources.getMainFileID());
  }

  /// Sets `module` and `prepared`, unless that is done. Call it, holding
  /// `mutex`, before using either.
  mlir::LogicalResult parse(Diagnostics &diagnostics);
  mlir::LogicalResult prepare();
  mlir::FailureOr<Signature> findSignature(Diagnostics &diagnostics);

  /// The answer to a question about this spec and the warnings that came with
  /// it, from the disk cache if they are there. Failures are not kept.
  std::optional<std::string>
  remember(llvm::StringRef question, Diagnostics &diagnostics,
           llvm::function_ref<std::optional<std::string>()> findAnswer);

  /// The functions of abi.h, or null. With a `report`, the code surveys its
  /// tiles for it. The caller holds `mutex`.
  mlir::OwningOpRef<mlir::ModuleOp> lower(const Specialization &facts,
                                          llvm::StringRef cpu, Report *report,
                                          Diagnostics &diagnostics);
  std::optional<Executable> compile(const Specialization &facts,
                                    const Options &options, Report *report,
                                    Diagnostics &diagnostics);

  /// Guards `context`, which starts no threads and takes no locks of its own.
  std::mutex mutex;
  llvm::SourceMgr sources;
  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  /// Holds the entry graph alone, with its calls inlined.
  mlir::OwningOpRef<mlir::ModuleOp> module;
  /// The same, simplified for fusion.
  mlir::OwningOpRef<mlir::ModuleOp> prepared;
  Signature signature;
  bool usesCache = false;
};

/// A handler that appends what a context reports to `diagnostics`, with the
/// lines of source that it is about.
mlir::ScopedDiagnosticHandler collectDiagnostics(mlir::MLIRContext &context,
                                                 const llvm::SourceMgr &sources,
                                                 Diagnostics &diagnostics);

} // namespace attn

#endif // ATTN_COMPILER_SPECSTATE_H
