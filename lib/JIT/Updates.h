#ifndef ATTN_JIT_UPDATES_H
#define ATTN_JIT_UPDATES_H

#include "Runtime/Executable.h"
#include "Runtime/Signature.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace attn::jit {

/// Executable::updates, for a function of `kernel.launch` ops.
Launches findUpdatingLaunches(mlir::func::FuncOp function,
                              const Signature &signature);

} // namespace attn::jit

#endif // ATTN_JIT_UPDATES_H
