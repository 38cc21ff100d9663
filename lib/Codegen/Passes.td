include "mlir/Pass/PassBase.td"

def PlanWorkspace : Pass<"attn-plan-workspace", "mlir::func::FuncOp"> {
  let summary = "Place temporaries and scratch in the caller's workspace";
  let description = [{
    Each `memref.alloc` becomes a view of `kernel.workspace`. Temporaries that
    are never live together share memory, as does the scratch of all launches.
  }];
  let options = [
    Option<"alignment", "alignment", "int64_t", "ATTN_WORKSPACE_ALIGNMENT",
           "What each view's offset is a multiple of">
  ];
  let dependentDialects = ["attn::kernel::KernelDialect",
                           "mlir::arith::ArithDialect"];
}
