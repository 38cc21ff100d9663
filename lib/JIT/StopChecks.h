#ifndef ATTN_JIT_STOPCHECKS_H
#define ATTN_JIT_STOPCHECKS_H

#include "llvm/IR/Module.h"

namespace attn::jit {

/// One task may run for minutes. This makes its outer loops call
/// attn_call::should_stop now and then, and return if it says so.
/// Micro-kernels are left alone.
void insertStopChecks(llvm::Module &module);

} // namespace attn::jit

#endif // ATTN_JIT_STOPCHECKS_H
