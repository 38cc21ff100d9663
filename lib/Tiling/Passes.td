include "mlir/Pass/PassBase.td"

class TilingPass<string name> : Pass<name, "::mlir::func::FuncOp"> {
  let dependentDialects = ["tile::TileDialect", "mlir::arith::ArithDialect",
    "mlir::bufferization::BufferizationDialect", "mlir::cf::ControlFlowDialect",
    "mlir::linalg::LinalgDialect", "mlir::math::MathDialect",
    "mlir::memref::MemRefDialect", "mlir::scf::SCFDialect"];
}

def SkipDeadTiles : TilingPass<"attn-skip-dead-tiles"> {
  let summary = "Say where each sweep has no work to do";
  let description = [{
    ```mlir
    %score = arith.select %unpadded, %s, %minus_1e9 : f32
    %sum, %max, %total = kernel.accumulate softmax %score if %causal values %v
    ```

    gains

    ```mlir
    tile.skip unless %causal unfilled %unpadded
    %counts = ...  // whether exp(-1e9 - %max) is more than zero
    tile.redo if %counts
    ```
  }];
}

def TileSweeps : TilingPass<"attn-tile"> {
  let summary = "Write each sweep as a walk that carries its reductions' states";
  let description = [{
    ```mlir
    %s = kernel.dot %query, %key over %d
    %sum, %max, %total = kernel.accumulate softmax %s values %value
    ```

    becomes

    ```mlir
    %max, %total, %sum = tile.walk (%lowest, %zero, %zeros) {
    ^bb0(%m: f32, %l: f32, %o: f32):
      %s = tile.contract %query, %key over %d : f32, f32 -> f32
      %scores = tile.stage %s
      %m1 = tile.reduce maxnumf %scores into %m
      %shrink = ...  // exp(%m - %m1)
      %p = ...       // exp(%scores - %m1)
      %l1 = tile.reduce addf %p into %l times %shrink
      %weights = tile.stage %p
      %o1 = tile.contract %weights, %value into %o times %shrink where ...
      tile.yield %m1, %l1, %o1
    } merge { ... }
    ```
  }];
}

def GuardProducts : TilingPass<"attn-guard-products"> {
  let summary = "Multiply excluded values by zero, and redo the sums that spoils";
  let description = [{
    ```mlir
    %sum = tile.walk ... {
      tile.contract %weights, %value into %o where %causal ...
    }
    ```

    gains

    ```mlir
    tile.redo unless_finite %sum
    ```
  }];
}

def SplitColumns : TilingPass<"attn-split-columns"> {
  let summary = "Share a walk's columns among tasks, and merge what they leave";
  let description = [{
    ```mlir
    kernel.sweep rows(%q < %Q) columns(%t < %T) {
      %total = tile.walk (%zero) parts %n { ... } merge { ... }
      kernel.store %total, %out[%q]
    }
    ```

    becomes

    ```mlir
    kernel.sweep rows(%q < %Q) columns(%t < %T) parts(%p < %n) {
      %total = tile.walk (%zero) { ... } merge { ... }
      scf.if %n_is_one { kernel.store %total, %out[%q] }
      else { kernel.store %total, %totals[%p, %q] }
    }
    kernel.sweep rows(%q < %Q) columns(%t < %T) parts(%p < %n_unless_one) {
      %part = kernel.load %totals[%p, %q]
      %total = tile.merge (%part) into (%zero) { ... }
      kernel.store %total, %out[%q]
    }
    ```
  }];
}

def TileToLinalg : TilingPass<"attn-tile-to-linalg"> {
  let summary = "Schedule tile programs as loops of linalg ops on tensors";
  let description = [{
    ```mlir
    kernel.sweep rows(%q < %Q) columns(%t < %T) depth(%d < %D) {
      %max = tile.walk (%lowest) {
        tile.skip unless %keep
        %s = tile.contract %query, %key over %d ...
        tile.reduce maximumf %s into %m
    ```

    becomes

    ```
    scf.forall tile of rows {
      %max = scf.for tile of columns, carrying %m {
        scf.if %keep may hold in the tile {
          %s = linalg.matmul(%query, %key)
          linalg.reduce(%s)
    ```
  }];
  let options = [
    Option<"rows", "rows", "int64_t", "32", "The rows of a tile">,
    Option<"columns", "columns", "int64_t", "96", "The columns of a tile">];
}

def ExpandAccesses : TilingPass<"attn-expand-accesses"> {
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
}
