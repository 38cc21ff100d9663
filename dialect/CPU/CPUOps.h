#ifndef ATTN_CPU_CPUOPS_H
#define ATTN_CPU_CPUOPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "CPU/CPUDialect.h.inc"
#define GET_OP_CLASSES
#include "CPU/CPUOps.h.inc"

namespace attn::cpu {
/// While this lives, a builder's ops go into a `cpu.micro_kernel`.
struct Outlined : mlir::OpBuilder::InsertionGuard {
  explicit Outlined(mlir::ImplicitLocOpBuilder &b) : InsertionGuard(b) {
    b.createBlock(&MicroKernelOp::create(b).getRegion());
  }
};
} // namespace attn::cpu

#endif // ATTN_CPU_CPUOPS_H
