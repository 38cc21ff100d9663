// What `attn-cpu-outline-equal-kernels` leaves: a function that calls private
// ones, each of which holds one kernel.

#ifndef ATTN_CPU_LOWERING_CALLS_H
#define ATTN_CPU_LOWERING_CALLS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace attn::cpu {

/// Reports a call that has another form, or whose workspace is not planned.
mlir::LogicalResult checkCalls(mlir::func::FuncOp caller,
                               mlir::SymbolTable &symbols);

/// A callee plans its workspace as if it had all of it. This moves the caller's
/// own behind that of its largest callee.
void makeRoomForCallees(mlir::func::FuncOp caller, mlir::SymbolTable &symbols);

} // namespace attn::cpu

#endif // ATTN_CPU_LOWERING_CALLS_H
