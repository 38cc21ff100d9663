#ifndef ATTN_TEST_FUZZ_CONTEXT_H
#define ATTN_TEST_FUZZ_CONTEXT_H

#include "Graph/GraphOps.h"

#include "mlir/IR/Diagnostics.h"

namespace attn::fuzz {

/// An MLIR context for one run of a fuzzer, and what it has reported.
class Context {
public:
  mlir::MLIRContext &get() { return context; }

  /// Aborts unless something that holds `words` was reported since last asked.
  void expectReport(llvm::StringRef words = "") {
    if (reported.empty() || !llvm::StringRef(reported).contains(words))
      llvm::reportFatalInternalError("expected a report of '" + words +
                                     "', not '" + reported + "'");
    reported.clear();
  }

private:
  /// A context never frees its types, but a new one costs more than a run.
  static mlir::MLIRContext &borrow() {
    static std::optional<mlir::MLIRContext> shared;
    static size_t runs = 0;
    if (runs++ % 1000 == 0) {
      shared.emplace(mlir::MLIRContext::Threading::DISABLED);
      shared->loadDialect<graph::GraphDialect>();
      shared->printOpOnDiagnostic(false);
    }
    return *shared;
  }

  mlir::MLIRContext &context = borrow();
  std::string reported;
  mlir::ScopedDiagnosticHandler handler{
      &context, [this](mlir::Diagnostic &one) { reported += one.str(); }};
};

} // namespace attn::fuzz

#endif // ATTN_TEST_FUZZ_CONTEXT_H
