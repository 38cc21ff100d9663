include "mlir/Pass/PassBase.td"

class CPUPass<string name, string op = "mlir::func::FuncOp"> : Pass<name, op> {
  let dependentDialects = ["CPUDialect", "mlir::arith::ArithDialect",
    "mlir::cf::ControlFlowDialect", "mlir::linalg::LinalgDialect",
    "mlir::LLVM::LLVMDialect", "mlir::math::MathDialect",
    "mlir::memref::MemRefDialect", "mlir::scf::SCFDialect",
    "mlir::vector::VectorDialect"];
}

def ChooseTiles : CPUPass<"attn-cpu-choose-tiles"> {
  let summary = "Record each kernel's tile sizes for a processor";
  let description = [{
    ```mlir
    kernel.sweep ... { tile.walk (%max, %total, %sum) { ... } }
    ```

    becomes

    ```mlir
    %chunks = ...  // 1, unless the rows are too few to share among workers
    kernel.sweep ... attributes {tiles = {panel = 32, columns = 96, ...}} {
      tile.walk (%max, %total, %sum) parts %chunks { ... }
    }
    ```
  }];
  let options = [
    Option<"cpu", "cpu", "std::string", "\"\"",
           "An LLVM processor name; the host by default">,
    ListOption<"overrides", "set", "std::string",
               "Tile sizes to force, such as columns:64">
  ];
}

def OutlineEqualKernels : CPUPass<"attn-cpu-outline-equal-kernels", "mlir::ModuleOp"> {
  let summary = "Make one function of kernels that differ only in their operands";
  let description = [{
    Each is then lowered once, however many layers of a model repeat it.

    ```
    kernel.loop ... %x, %y, %n       func.func private @f.shared0(%from, %to, %size) {
    kernel.loop ... %y, %z, %n  ->     kernel.loop ... %from, %to, %size
                                     }
                                     call @f.shared0(%x, %y, %n)
                                     call @f.shared0(%y, %z, %n)
    ```
  }];
}

def ScaleRows : CPUPass<"attn-cpu-scale-rows"> {
  let summary = "Scale a product's rows, which are packed only once, not its tiles";
  let description = [{
    ```mlir
    %s = tile.contract %query, %key over %d ...
    %score = arith.mulf %s, %eighth : f32
    ```

    becomes

    ```mlir
    %scaled = arith.mulf %query, %eighth : f32
    %score = tile.contract %scaled, %key over %d ...
    ```

    An `ordered` product keeps its operands and gets the attribute `cpu.scale`,
    which its micro-kernel applies to each finished sum.
  }];
}

def ShareBlocks : CPUPass<"attn-cpu-share-blocks"> {
  let summary = "Cut kernels into blocks of rows, and share those among tasks";
  let description = [{
    ```
    kernel.sweep ... { ... }   ->   kernel.launch %tasks {
                                      scf.for each of the task's blocks {
                                        cpu.block batch %b rows [%first, %n] ... {
                                          kernel.sweep ... { ... }
                                        } schedule {}
    ```

    A `kernel.loop` needs no schedule, and becomes a `linalg.generic` in each task.
  }];
  let options = [
    Option<"survey", "survey", "bool", "false",
           "Report how each tile was classified">
  ];
}

def FlattenAddresses : CPUPass<"attn-cpu-flatten-addresses"> {
  let summary = "Part a block's addresses, so that most of each can be hoisted";
  let description = [{
    ```
    kernel.load %pages[%page, %slot, %d]   ->   %start = ...  once for each column
                                                kernel.load %flat[%start + %d]
    ```
  }];
}

def WalkTiles : CPUPass<"attn-cpu-walk-tiles"> {
  let summary = "Order each block's work: live tiles, panels, and walks to redo";
  let description = [{
    ```
    cpu.block ... { ... } schedule {}
    ```

    gains

    ```
    scf.while some panel has to be redone {
      linalg.fill the states
      cpu.for_live tile { cpu.classify } do {
        scf.for each panel {
          cpu.for_live part of the tile { cpu.classify } do {
            cpu.prepare_tile, cpu.prepare_panel      the first time only
            cpu.update
      }}}
      linalg.generic stores each panel's results
    }
    ```
  }];
}

def Prefetch : CPUPass<"attn-cpu-prefetch"> {
  let summary = "List the memory that a block needs next, for its products to fetch";
  let description = [{
    ```
                           cpu.queue [256] from 256 of %addresses at %next
    cpu.prepare_tile  ->   linalg.generic writes the next tile's %addresses
                           cpu.prepare_tile
    ```
  }];
}

def UpdatePanels : CPUPass<"attn-cpu-update-panels"> {
  let summary = "Write the steps of each block's schedule as ops on scratch";
  let description = [{
    ```
    cpu.prepare_tile    ->   linalg.generic      packs the column operands
    cpu.prepare_panel        linalg.generic      packs the row operands
    cpu.update               cpu.contract        makes the products
                             linalg.generic      one for each step of the walk
                             cpu.contract        adds to the states
    ```

    The schedule then takes the place of its `cpu.block`.
  }];
}

def ClassifyTiles : CPUPass<"attn-cpu-classify-tiles"> {
  let summary = "Find live tiles by interval arithmetic and by halving";
  let description = [{
    ```
    cpu.classify rows [%q, %m] columns [%t, %n] {        %any = %t <= %q + %m - 1
      tile.skip unless column <= row               ->    %all = %t + %n - 1 <= %q
    }
    ```

    A `cpu.for_live` becomes a loop that leaps twice as far after dead columns.
  }];
}

def BlockProducts : CPUPass<"attn-cpu-block-products"> {
  let summary = "Cut each cpu.contract into register blocks";
  let description = [{
    ```
    cpu.contract [%m, 16, %k] f32 to f32 block [6, 16] unroll 4 prefetch ...
        rhs %B lhs { ... } epilogue { ... }
    ```

    becomes

    ```
    cpu.micro_kernel {
      scf.for %first = 0 to %m step 6 {
        A = lhs(%first, 6)
        sums = A[:, 0] * B[0, :]                     6 x 16, in registers
        scf.for %i = 1 to %k step 4 {
          cpu.prefetch
          sums += linalg.matmul(A[:, %i : %i + 4], B[%i : %i + 4, :])
        }
        epilogue(%first, 6, 16, sums)
      }
    }
    ```
  }];
}

def Vectorize : CPUPass<"attn-cpu-vectorize"> {
  let summary = "Turn linalg ops on tiles into loops of vector ops";
  let description = [{
    ```
    linalg.generic {cpu.lanes = 16} {       scf.for %i step 16 {
      %x = kernel.load %a[%i]         ->      %x = vector.load %a[%i]
      linalg.yield %x                         vector.store %x, %out[%i]
    ```

    An op that is dense with arithmetic also becomes a `cpu.micro_kernel`.
  }];
}

def ExpandMath : CPUPass<"attn-cpu-expand-math"> {
  let summary = "Replace what would be library calls with vector arithmetic";
  let description = [{
    ```
                              %scale = arith.bitcast ...    2 to the nearest whole %x
    %y = math.exp2 %x   ->    %p = math.fma ...             a polynomial of the rest
                              %y = math.fma %p, ..., %scale
    ```
  }];
}

def OutlineTasks : CPUPass<"attn-cpu-outline-tasks", "mlir::ModuleOp"> {
  let summary = "Give a function the entry points and the tasks of abi.h";
  let description = [{
    ```
    func.func @f {                 llvm.func @f.task0(%call, %task, %worker) { A }
      kernel.launch %n { A }  ->   llvm.func @f.run(%call) { launch(@f.task0, %n) }
    ```

    A private function gets only a `.run`, which takes its arguments as i64.
  }];
}

def OutlineMicroKernels : CPUPass<"attn-cpu-outline-micro-kernels", "mlir::ModuleOp"> {
  let summary = "Make a function of each distinct cpu.micro_kernel";
  let description = [{
    Inside a task's other loops, LLVM would spill a micro-kernel's registers to
    keep values that it never uses. Buffers are passed as pointers, and the
    caller's variables and register tiles by value.

    ```
    cpu.micro_kernel {              llvm.call fastcc @task.kernel0(%n, %x)
      scf.for %i = 0 to %n {   ->   ...
        vector.load %x[%i]          llvm.func fastcc @task.kernel0(i64, !llvm.ptr) {
                                      scf.for ...
    ```
  }];
}

def ConvertToLLVM : CPUPass<"attn-cpu-to-llvm", "mlir::ModuleOp"> {
  let summary = "Lower what is left to the LLVM dialect";
  let description = [{
    ```
    scf.for %i ... {                 ^loop(%i: i64):
      %x = vector.load %a[%i]   ->     %x = llvm.load (llvm.getelementptr %a[%i])
    }                                  llvm.cond_br ..., ^loop, ^done
    ```
  }];
}
