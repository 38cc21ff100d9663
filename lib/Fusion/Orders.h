#ifndef ATTN_FUSION_ORDERS_H
#define ATTN_FUSION_ORDERS_H

#include "Fusion/Function.h"
#include "Graph/GraphOps.h"
#include "Kernel/KernelOps.h"

namespace attn::fusion {

/// Finds the contractions that are made more than once, here or in the other
/// half of a training pair, and has all their dots sum in one order.
class Orders {
public:
  /// `isExchanged` says that the dot's row is the contraction's second operand.
  void noteDot(kernel::DotOp dot, mlir::Value contraction, bool isExchanged);
  /// Marks the dots, and rounds the code that must agree in each kernel.
  void settle(graph::GraphOp graph, Function &function);

private:
  /// Kernels are copied and erased, so each dot holds its place in this list.
  llvm::SmallVector<std::pair<mlir::Value, bool>> sources;
};

} // namespace attn::fusion

#endif // ATTN_FUSION_ORDERS_H
