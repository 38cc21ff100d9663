include "mlir/Pass/PassBase.td"

def PlanWorkspace : Pass<"attn-plan-workspace", "mlir::func::FuncOp"> {
  let summary = "Place temporaries and scratch in the caller's workspace";
  let description = [{
    ```
    %t = memref.alloc(%n)              %w = kernel.workspace %bytes
    kernel.launch {              ->    %t = memref.view %w[0][%n]
      %s = memref.alloc(%m)            kernel.launch {
    }                                    %s = memref.view %w[.. %worker ..][%m]
    ```

    Temporaries that are never live together share memory, as do all launches.
  }];
  let options = [
    Option<"alignment", "alignment", "int64_t", "ATTN_WORKSPACE_ALIGNMENT",
           "What each view's offset is a multiple of">
  ];
  let dependentDialects = ["attn::kernel::KernelDialect",
                           "mlir::arith::ArithDialect"];
}
