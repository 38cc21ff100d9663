#ifndef ATTN_TILING_PASSES_TD
#define ATTN_TILING_PASSES_TD

include "mlir/Pass/PassBase.td"

def TileProgram : Pass<"attn-tile", "::mlir::func::FuncOp"> {
  let summary = "Turn kernels into loops of linalg ops on tiles, for no target";
  let description = [{
    ```mlir
    kernel.sweep rows(%q < %Q) columns(%t < %T) depth(%d < %D) width(%e < %E) {
      %s = kernel.dot %query, %key over %d
      %weighted, %max, %total = kernel.accumulate softmax %s if %keep values %value
      kernel.store ...
    }
    ```

    becomes

    ```
    scf.forall tile of rows {
      state = init
      scf.for tile of columns, carrying the state {
        scf.if %keep may hold in the tile {
          S = linalg.matmul(Q, K)
          S = linalg.generic(S)
          state = update(state, S, V)
        }
      }
      kernel.store finish(state)
    }
    ```
  }];
  let options = [
    Option<"rows", "rows", "int64_t", "32", "The rows of a tile">,
    Option<"columns", "columns", "int64_t", "96", "The columns of a tile">];
  let dependentDialects = ["::mlir::bufferization::BufferizationDialect",
    "::mlir::linalg::LinalgDialect", "::mlir::math::MathDialect",
    "::mlir::memref::MemRefDialect", "::mlir::scf::SCFDialect",
    "::mlir::tensor::TensorDialect"];
}

def ExpandAccesses : Pass<"attn-expand-accesses", "::mlir::func::FuncOp"> {
  let summary = "Write guarded loads, stores and checks in upstream dialects";
  let description = [{
    ```mlir
    kernel.store %x, %out[%i] if %guard : memref<?xf32>
    kernel.check %failed, "an index is out of range"
    ```

    becomes

    ```mlir
    scf.if %guard { memref.store %x, %out[%i] : memref<?xf32> }
    %passed = arith.xori %failed, %true : i1
    cf.assert %passed, "an index is out of range"
    ```
  }];
  let dependentDialects = ["::mlir::cf::ControlFlowDialect",
    "::mlir::memref::MemRefDialect", "::mlir::scf::SCFDialect"];
}

#endif // ATTN_TILING_PASSES_TD
