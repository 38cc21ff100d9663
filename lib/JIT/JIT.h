// From the LLVM dialect to machine code, and from there into this process.

#ifndef ATTN_JIT_JIT_H
#define ATTN_JIT_JIT_H

#include "CPU/Machine.h"
#include "Runtime/Executable.h"
#include "Runtime/Headroom.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/StringMap.h"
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

/// One task may run for minutes. This makes its outer loops call
/// attn_call::should_stop now and then, and return if it says so.
/// Micro-kernels are left alone.
void insertStopChecks(llvm::Module &module);

using Objects = std::vector<std::string>;

/// Takes the functions out of a module whose tasks are outlined, and shares
/// them among threads, each of which makes an object file. That takes most of a
/// compilation's time. The module's context must not have threads of its own.
/// The calling thread does the work of those that there is no room for.
llvm::Expected<Objects> generateObjects(mlir::ModuleOp module,
                                        const cpu::Machine &machine,
                                        Headroom &headroom);

/// Links object files into this process and gives `executable` the entry
/// points of the graph called `name`. They may call the C library and
/// `hostFunctions`.
llvm::Expected<Executable> load(Executable executable, const Objects &objects,
                                llvm::StringRef name,
                                const llvm::StringMap<void *> &hostFunctions);

} // namespace attn::jit

#endif // ATTN_JIT_JIT_H
