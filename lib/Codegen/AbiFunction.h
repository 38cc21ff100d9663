#ifndef ATTN_CODEGEN_ABIFUNCTION_H
#define ATTN_CODEGEN_ABIFUNCTION_H

#include "Codegen/Emitter.h"
#include "Kernel/KernelOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/IRMapping.h"

namespace attn {

/// A function of abi.h. It rebuilds, from its `attn_call`, whichever values of
/// the original function it needs. If that is private, its arguments follow the
/// call as parameters.
class AbiFunction {
public:
  AbiFunction(mlir::func::FuncOp original, const llvm::Twine &suffix,
              mlir::Type result, unsigned moreArguments = 0);

  mlir::Value import(mlir::Value value);
  /// Makes `import(value)` give `own`.
  void bind(mlir::Value value, mlir::Value own) { imported.map(value, own); }
  /// Forgets afterwards what `body` imports, as into a region.
  void inScope(llvm::function_ref<void()> body) {
    mlir::IRMapping outer = imported;
    body();
    imported = std::move(outer);
  }

  /// The address of a tensor's `attn_view`, and the memref that one describes.
  /// For a temporary, the address of its elements stands for the view.
  mlir::Value findView(mlir::BlockArgument tensor);
  mlir::Value readView(mlir::BlockArgument tensor, mlir::Value view);

  /// Offsets are in bytes.
  mlir::Value address(mlir::Value base, size_t offset);
  mlir::Value load(mlir::Type type, mlir::Value base, size_t offset);
  /// A member of the call.
  mlir::Value field(mlir::Type type, size_t offset);
  mlir::Value failedCheck();
  mlir::Value toIndex(mlir::Value integer);
  mlir::Value toInteger(mlir::Value index);

  Emitter b;
  mlir::func::FuncOp original;
  mlir::Type i64, pointer;
  mlir::LLVM::LLVMFuncOp function;
  mlir::Value call;
  /// How much of the call's workspace comes before the function's own.
  int64_t reservedBytes = 0;

private:
  mlir::Value getParameter(mlir::BlockArgument argument);
  mlir::Value importArgument(mlir::BlockArgument argument);

  mlir::IRMapping imported;
};

/// Adds the `attn_workspace_bytes` of a function whose workspace is planned.
void addWorkspaceFunction(mlir::func::FuncOp original,
                          int64_t reservedBytes = 0);

/// Erases `function` if one of `distinct` has the same code, and gives that
/// one. Otherwise adds it to them.
mlir::LLVM::LLVMFuncOp
deduplicate(mlir::LLVM::LLVMFuncOp function,
            llvm::SmallVector<mlir::LLVM::LLVMFuncOp> &distinct);

/// A memref from a pointer and i64 values. `sizes` may be empty if no one asks.
mlir::Value makeMemRef(Emitter &b, mlir::MemRefType type, mlir::Value data,
                       mlir::Value offset, mlir::ValueRange sizes,
                       mlir::ValueRange strides);

/// The place of a check's message, counted from 1. Adds it if it is new.
int64_t numberCheck(kernel::CheckOp check,
                    llvm::SmallVector<mlir::Attribute> &messages);

} // namespace attn

#endif // ATTN_CODEGEN_ABIFUNCTION_H
