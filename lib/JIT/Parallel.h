#ifndef ATTN_JIT_PARALLEL_H
#define ATTN_JIT_PARALLEL_H

#include "JIT/CodeGen.h"
#include "Runtime/Headroom.h"

namespace attn::jit {

using Objects = std::vector<std::string>;

/// Takes the functions out of a module whose tasks are outlined, and shares
/// them among threads, each of which makes an object file. That takes most of a
/// compilation's time. The module's context must not have threads of its own.
/// The calling thread does the work of those that there is no room for.
llvm::Expected<Objects> generateObjects(mlir::ModuleOp module,
                                        const cpu::Machine &machine,
                                        Headroom &headroom);

} // namespace attn::jit

#endif // ATTN_JIT_PARALLEL_H
