#ifndef ATTN_CODEGEN_PASSES_H
#define ATTN_CODEGEN_PASSES_H

#include "attn/abi.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"
#include "llvm/Support/Error.h"

namespace attn {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "Codegen/Passes.h.inc"

/// What outlining leaves: the suffixes of the two entry points, and the
/// module attribute that lists the checks' messages.
inline constexpr llvm::StringLiteral entrySuffix = ".run",
                                     workspaceSuffix = ".workspace_bytes",
                                     checksName = "kernel.checks";

/// Unit attributes of a fused function's tensors. See Specialization::Storage.
inline constexpr llvm::StringLiteral alignedName = "kernel.aligned",
                                     onHostName = "kernel.on_host";

/// Marks an argument of a private function that lies in its caller's workspace.
/// It is passed as a pointer, with no sizes or strides.
inline constexpr llvm::StringLiteral temporaryName = "kernel.temporary";

/// Turns an error into a diagnostic at `op`.
template <typename T>
std::optional<T> report(llvm::Expected<T> result, mlir::Operation *op) {
  if (result)
    return std::move(*result);
  mlir::emitError(op->getLoc(), llvm::toString(result.takeError()));
  return std::nullopt;
}

} // namespace attn

#endif // ATTN_CODEGEN_PASSES_H
