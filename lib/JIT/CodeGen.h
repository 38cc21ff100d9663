#ifndef ATTN_JIT_CODEGEN_H
#define ATTN_JIT_CODEGEN_H

#include "CPU/Machine.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/CodeGen.h"
#include "llvm/Support/MemoryBuffer.h"

namespace attn::jit {

/// Compiles a module of the LLVM dialect to an object file or to assembly.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
generateCode(mlir::ModuleOp module, const cpu::Machine &machine,
             llvm::CodeGenFileType fileType);

} // namespace attn::jit

#endif // ATTN_JIT_CODEGEN_H
