#ifndef ATTN_CODEGEN_BACKEND_H
#define ATTN_CODEGEN_BACKEND_H

#include "llvm/IR/Module.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Target/TargetMachine.h"

namespace attn {

/// Registers LLVM's targets, the first time that it is called.
void initializeBackends();

/// LLVM's code generator for a processor.
llvm::Expected<std::unique_ptr<llvm::TargetMachine>>
createBackend(const llvm::Triple &triple, llvm::StringRef processor,
              llvm::StringRef features, const llvm::TargetOptions &options,
              llvm::CodeGenOptLevel level);

/// `pipeline` is written as for LLVM's opt.
llvm::Error runLLVMPasses(llvm::Module &module, llvm::TargetMachine &target,
                          llvm::StringRef pipeline);
llvm::Error runLLVMPasses(llvm::ArrayRef<llvm::Function *> functions,
                          llvm::TargetMachine &target,
                          llvm::StringRef pipeline);

/// `skipped` names passes of the code generator, as LLVM's llc does.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
emitCode(llvm::Module &module, llvm::TargetMachine &target,
         llvm::CodeGenFileType fileType,
         llvm::ArrayRef<llvm::StringRef> skipped = {});

} // namespace attn

#endif // ATTN_CODEGEN_BACKEND_H
