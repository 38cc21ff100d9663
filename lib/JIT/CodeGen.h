#ifndef ATTN_JIT_CODEGEN_H
#define ATTN_JIT_CODEGEN_H

#include "CPU/Machine.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/CodeGen.h"
#include "llvm/Support/MemoryBuffer.h"

namespace attn::jit {

/// A module on its way to machine code. Once translated, it shares nothing with
/// other units or with MLIR.
class Unit {
public:
  /// `source` holds the LLVM dialect.
  llvm::Error translate(mlir::ModuleOp source);
  /// Joins the functions of `source` to those already here. They are for
  /// `machine`, whatever the others are for, and `prefix` replaces the graph's
  /// name in theirs.
  llvm::Error add(mlir::ModuleOp source, const cpu::Machine &machine,
                  llvm::StringRef graphName, llvm::StringRef prefix);
  llvm::Module &getModule() { return *module; }
  /// Gives an object file or assembly.
  llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
  generateCode(const cpu::Machine &machine, llvm::CodeGenFileType fileType);

private:
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module;
};

} // namespace attn::jit

#endif // ATTN_JIT_CODEGEN_H
