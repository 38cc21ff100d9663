#ifndef ATTN_COMPILER_SPEC_H
#define ATTN_COMPILER_SPEC_H

#include "Autodiff/Derivative.h"
#include "Fusion/Passes.h"
#include "Runtime/Source.h"

#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/SourceMgr.h"

#include <mutex>

namespace attn {

namespace cpu {
struct Machine;
} // namespace cpu
namespace jit {
class Unit;
} // namespace jit
namespace reference {
class Interpreter;
} // namespace reference

/// A parsed and verified spec: the compiler as the API sees it. Its methods
/// throw their diagnostics if they fail.
class Spec : public Source {
public:
  /// `name` is the file name that diagnostics show. With `usesCache`, the text
  /// is only parsed once the disk cache lacks an answer.
  Spec(std::string_view text, std::string_view name, Diagnostics &diagnostics,
       bool usesCache = false);

  const Signature &getSignature() const override { return signature; }
  std::vector<SizeExpr> getRowCounts(const Specialization &facts,
                                     const Options &options,
                                     Diagnostics &diagnostics) override;
  Executable compile(const Specialization &facts, const Options &options,
                     Diagnostics &diagnostics) override {
    return compile(facts, options, nullptr, diagnostics);
  }
  std::string explain(const Specialization &facts, const Options &options,
                      const attn_call &call, Diagnostics &diagnostics) override;
  void interpret(const Specialization &facts, const attn_call &call,
                 Diagnostics &diagnostics) override;
  /// Lets `use` ask the reference interpreter about the call.
  void withInterpreter(const Specialization &facts, const attn_call &call,
                       Diagnostics &diagnostics,
                       llvm::function_ref<void(reference::Interpreter &)> use);

  /// The text that was parsed.
  std::string_view getText() const { return getFile().getBuffer(); }
  /// The text of the spec of a derivative. `wrt` names inputs and `of` names
  /// results; an empty list stands for all that are floats.
  std::string derive(Derivative kind, const std::vector<std::string> &wrt,
                     const std::vector<std::string> &of,
                     Diagnostics &diagnostics);

  /// Adds the functions that `compile` would load to `unit`, with names that
  /// start with `prefix`. The result has all but their addresses.
  Executable emit(const Specialization &facts, const cpu::Machine &machine,
                  jit::Unit &unit, std::string_view prefix,
                  Diagnostics &diagnostics);

private:
  /// How `explain` watches a compilation, and then the code.
  struct Survey {
    /// Gets the fused kernels with their tile sizes, and the processor's name.
    std::function<void(fusion::Fused, mlir::ModuleOp, llvm::StringRef)>
        noteKernels;
    /// What the code calls for each part of a matrix that it visits.
    void *notePatch;
  };

  /// The kernels of one specialization, for any number of rows.
  struct Fusion {
    std::string key;
    mlir::OwningOpRef<mlir::ModuleOp> kernels;
    attn::fusion::Fused fused;
    std::string warnings;
  };

  const llvm::MemoryBuffer &getFile() const {
    return *sources.getMemoryBuffer(sources.getMainFileID());
  }

  /// Sets `module` and `prepared`, unless that is done. Call it, holding
  /// `mutex`, before using either.
  void parse(Diagnostics &diagnostics);
  mlir::LogicalResult prepare();
  Signature findSignature(Diagnostics &diagnostics);

  /// The answer to a question about this spec and the warnings that came with
  /// it, from the disk cache if they are there. Failures are not kept.
  std::string remember(llvm::StringRef question, Diagnostics &diagnostics,
                       llvm::function_ref<std::string()> findAnswer) const;

  /// The caller holds `mutex`, and the result lasts until the next call.
  const Fusion &fuse(Specialization facts, const cpu::Machine &machine,
                     Diagnostics &diagnostics);
  /// The functions of abi.h. The caller holds `mutex`.
  mlir::OwningOpRef<mlir::ModuleOp> lower(const Specialization &facts,
                                          const cpu::Machine &machine,
                                          const Survey *survey,
                                          Diagnostics &diagnostics);
  Executable compile(const Specialization &facts, const Options &options,
                     const Survey *survey, Diagnostics &diagnostics);

  /// Guards `context`, which starts no threads and takes no locks of its own.
  std::mutex mutex;
  llvm::SourceMgr sources;
  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  /// Holds the entry graph alone, with its calls inlined.
  mlir::OwningOpRef<mlir::ModuleOp> module;
  /// The same, simplified for fusion.
  mlir::OwningOpRef<mlir::ModuleOp> prepared;
  /// What `explain` says of that simplifying.
  std::string rewrites;
  /// The latest, which `compile` takes over from `getRowCounts`.
  std::optional<Fusion> fusion;
  Signature signature;
  bool usesCache;
};

/// A handler that appends what a context reports to `diagnostics`, with the
/// lines of source that it is about.
mlir::ScopedDiagnosticHandler collectDiagnostics(mlir::MLIRContext &context,
                                                 const llvm::SourceMgr &sources,
                                                 Diagnostics &diagnostics);

/// Refuses text that would overflow the stack of MLIR's own parser, or keep it
/// busy for long.
llvm::LogicalResult checkSourceLimits(const llvm::SourceMgr &sources,
                                      mlir::MLIRContext &context);

/// These throw if LLVM gives an error.
inline void require(llvm::Error error, const Diagnostics &diagnostics = {}) {
  if (error)
    diagnostics.fail(llvm::toString(std::move(error)));
}
template <typename T>
T require(llvm::Expected<T> result, const Diagnostics &diagnostics = {}) {
  require(result.takeError(), diagnostics);
  return std::move(*result);
}

} // namespace attn

#endif // ATTN_COMPILER_SPEC_H
