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

#endif // ATTN_CPU_CPUOPS_H
