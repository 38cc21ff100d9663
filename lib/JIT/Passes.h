#ifndef ATTN_JIT_PASSES_H
#define ATTN_JIT_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace attn::jit {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "JIT/Passes.h.inc"

} // namespace attn::jit

#endif // ATTN_JIT_PASSES_H
