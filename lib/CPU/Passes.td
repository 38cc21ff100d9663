include "mlir/Pass/PassBase.td"

def ChooseTiles : Pass<"attn-cpu-choose-tiles", "mlir::func::FuncOp"> {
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
  let dependentDialects = ["mlir::arith::ArithDialect"];
  let options = [
    Option<"cpu", "cpu", "std::string", "\"\"",
           "An LLVM processor name; the host by default">,
    ListOption<"overrides", "set", "std::string",
               "Tile sizes to force, such as columns:64">
  ];
}

def ScaleRows : Pass<"attn-cpu-scale-rows", "mlir::func::FuncOp"> {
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
  }];
}

def Schedule : Pass<"attn-cpu-schedule", "mlir::func::FuncOp"> {
  let summary = "Share out tile programs among tasks, and give their tiles memory";
  let description = [{
    ```mlir
    kernel.sweep ... { tile.walk { tile.contract ...  tile.reduce ... } }
    ```

    becomes

    ```
    kernel.launch for each block of rows {
      for each live tile of columns {
        linalg.generic                  pack the column operands
        for each panel of the block {
          multiply into scratch
          linalg.generic                one for each step of the update
          multiply into the states
        }
      }
      linalg.generic                    store
    }
    ```
  }];
  let options = [
    Option<"survey", "survey", "bool", "false",
           "Report how each tile was classified">
  ];
  let dependentDialects = [
    "mlir::arith::ArithDialect", "mlir::linalg::LinalgDialect",
    "mlir::math::MathDialect", "mlir::memref::MemRefDialect",
    "mlir::scf::SCFDialect", "CPUDialect"];
}

def BlockProducts : Pass<"attn-cpu-block-products", "mlir::func::FuncOp"> {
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
  let dependentDialects = [
    "mlir::arith::ArithDialect", "mlir::linalg::LinalgDialect",
    "mlir::memref::MemRefDialect", "mlir::scf::SCFDialect"];
}

def Vectorize : Pass<"attn-cpu-vectorize", "mlir::func::FuncOp"> {
  let summary = "Turn linalg ops on tiles into loops of vector ops";
  let description = [{
    An op that is dense with arithmetic also becomes a `cpu.micro_kernel`.
  }];
  let dependentDialects = [
    "mlir::arith::ArithDialect", "mlir::LLVM::LLVMDialect",
    "mlir::memref::MemRefDialect", "mlir::scf::SCFDialect",
    "mlir::vector::VectorDialect", "CPUDialect"];
}

def ExpandMath : Pass<"attn-cpu-expand-math", "mlir::func::FuncOp"> {
  let summary = "Replace what would be library calls with vector arithmetic";
  let dependentDialects = [
    "mlir::arith::ArithDialect", "mlir::LLVM::LLVMDialect",
    "mlir::math::MathDialect", "mlir::scf::SCFDialect",
    "mlir::vector::VectorDialect"];
}

def OutlineTasks : Pass<"attn-cpu-outline-tasks", "mlir::ModuleOp"> {
  let summary = "Give a function the entry points and the tasks of abi.h";
  // These include what convertToLLVM needs.
  let dependentDialects = [
    "mlir::arith::ArithDialect", "mlir::cf::ControlFlowDialect",
    "mlir::LLVM::LLVMDialect", "mlir::scf::SCFDialect"];
}

def OutlineMicroKernels
    : Pass<"attn-cpu-outline-micro-kernels", "mlir::ModuleOp"> {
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
  let dependentDialects = [
    "mlir::arith::ArithDialect", "mlir::LLVM::LLVMDialect",
    "mlir::memref::MemRefDialect", "mlir::vector::VectorDialect"];
}

def ConvertToLLVM : Pass<"attn-cpu-to-llvm", "mlir::ModuleOp"> {
  let summary = "Lower what is left to the LLVM dialect";
  let dependentDialects = [
    "mlir::cf::ControlFlowDialect", "mlir::LLVM::LLVMDialect"];
}
