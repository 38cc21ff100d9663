#ifndef ATTN_CPU_PASSES_H
#define ATTN_CPU_PASSES_H

#include "CPU/CPUOps.h"
#include "Codegen/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace attn::cpu {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "CPU/Passes.h.inc"

/// What `attn-cpu-to-llvm` does. It loads no dialect, so threads may convert
/// several modules of one context at once.
mlir::LogicalResult convertToLLVM(mlir::ModuleOp module);

/// With `survey`, code calls this for each live part of a tile. Its arguments
/// are i64: the sweep's number, the batch position, the first row, the row
/// count, the first column, the column count, and whether the part is full.
inline constexpr llvm::StringLiteral surveyName = "attn_survey";

} // namespace attn::cpu

#endif // ATTN_CPU_PASSES_H
