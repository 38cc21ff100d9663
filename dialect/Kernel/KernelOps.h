#ifndef ATTN_KERNEL_KERNELOPS_H
#define ATTN_KERNEL_KERNELOPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace attn::kernel {
class AxisInfo;

/// Marks a function that computes in f64.
inline constexpr llvm::StringLiteral f64Name = "kernel.f64";
/// What the function that is or holds `op` computes in: f32 or f64.
mlir::Type getRealType(mlir::Operation *op);

/// `: f64` for f64, and nothing for f32.
mlir::ParseResult parseReal(mlir::OpAsmParser &parser, mlir::Type &type);
void printReal(mlir::OpAsmPrinter &printer, mlir::Operation *, mlir::Type type);
} // namespace attn::kernel

#include "Kernel/KernelDialect.h.inc"
#include "Kernel/KernelEnums.h.inc"
#include "Kernel/Variation.h.inc"
#define GET_OP_CLASSES
#include "Kernel/KernelOps.h.inc"

namespace attn::kernel {
/// A load, a store or a scatter.
struct Access {
  /// `memref` is null for any other op.
  explicit Access(mlir::Operation *op);

  mlir::TypedValue<mlir::MemRefType> memref;
  mlir::ValueRange indices;
  mlir::Value guard, stored;
  bool adds = false;
};

/// The loops and sweeps, or else the launches, of a function or a module. They
/// are in order, and include those in loops over blocks.
template <typename Op = mlir::Operation *>
llvm::SmallVector<Op> getKernels(mlir::Operation *root) {
  llvm::SmallVector<Op> kernels;
  root->walk<mlir::WalkOrder::PreOrder>([&](mlir::Operation *op) {
    if (!llvm::isa<LoopOp, SweepOp, LaunchOp>(op))
      return mlir::WalkResult::advance();
    if constexpr (std::is_pointer_v<Op>) {
      if (!llvm::isa<LaunchOp>(op))
        kernels.push_back(op);
    } else if (auto kernel = llvm::dyn_cast<Op>(op)) {
      kernels.push_back(kernel);
    }
    return mlir::WalkResult::skip();
  });
  return kernels;
}

inline bool isEffect(mlir::Operation *op) {
  return llvm::isa<StoreOp, ScatterAddOp, CheckOp>(op);
}
} // namespace attn::kernel

#endif // ATTN_KERNEL_KERNELOPS_H
