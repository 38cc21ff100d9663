#ifndef ATTN_JIT_PARALLEL_H
#define ATTN_JIT_PARALLEL_H

#include "JIT/CodeGen.h"

namespace attn::jit {

using Objects = std::vector<std::string>;

/// Shares a module's functions among threads, each of which makes an object
/// file. LLVM's code generator takes most of a compilation's time.
llvm::Expected<Objects> generateObjects(mlir::ModuleOp module,
                                        const cpu::Machine &machine);

} // namespace attn::jit

#endif // ATTN_JIT_PARALLEL_H
