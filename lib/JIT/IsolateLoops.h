#ifndef ATTN_JIT_ISOLATELOOPS_H
#define ATTN_JIT_ISOLATELOOPS_H

#include "llvm/IR/Module.h"

namespace attn::jit {

/// Moves each loop nest that is dense with vector arithmetic into a function of
/// its own. Micro-kernels need every register, and inside a task's other loops
/// the allocator spills theirs to keep values that they never use.
void isolateHotLoops(llvm::Module &module);

} // namespace attn::jit

#endif // ATTN_JIT_ISOLATELOOPS_H
