include "mlir/Pass/PassBase.td"

class GPUPass<string name, string op = "mlir::func::FuncOp"> : Pass<name, op> {
  let dependentDialects = ["attn::simt::SIMTDialect", "mlir::arith::ArithDialect",
    "mlir::cf::ControlFlowDialect", "mlir::gpu::GPUDialect",
    "mlir::linalg::LinalgDialect", "mlir::LLVM::LLVMDialect",
    "mlir::math::MathDialect", "mlir::memref::MemRefDialect",
    "mlir::NVVM::NVVMDialect", "mlir::scf::SCFDialect", "mlir::ub::UBDialect",
    "mlir::vector::VectorDialect"];
}

def Architecture : Option<"gpu", "gpu", "std::string", "\"sm_80\"", "The architecture">;

def ReadScalars : GPUPass<"attn-gpu-read-scalars"> {
  let summary = "Read the scalars in the host's memory ahead of all kernels";
  let description = [{
    ```
    kernel.loop {                      %x = memref.load %scale[]
      %x = kernel.load %scale[]   ->   kernel.loop {
    ```

    As the GPU's first pass, it also refuses a function that computes in f64.
  }];
}

def Prepare : GPUPass<"attn-gpu-prepare"> {
  let summary = "Choose a precision, and suit sweeps' equations to tensor cores";
  let description = [{
    With 16-bit operands,

    ```mlir
    %scaled = arith.mulf %query, %scale : f32
    %s = kernel.dot %scaled, %key over %d
    kernel.accumulate softmax %s values %value
    ```

    becomes

    ```mlir
    %dot = kernel.dot %query, %key over %d
    %s = arith.mulf %dot, %scale : f32
    kernel.accumulate softmax %s values %value approximate
    ```
  }];
}

def PackOperands : GPUPass<"attn-gpu-pack-operands"> {
  let summary = "Store a walk's computed operands ahead of it, in 16-bit pieces";
  let description = [{
    Otherwise each block of rows would compute the column operands again, and
    could not fetch them ahead.

    ```mlir
    kernel.sweep ... { %key = <rotate %k[%t, %d]>  tile.contract %query, %key }
    ```

    becomes

    ```mlir
    kernel.loop ... { kernel.store <rotate %k[%t, %d]>, %packed[%t, %d] }
    kernel.sweep ... { %key = kernel.load %packed[%t, %d]  tile.contract ... }
    ```
  }];
}

def ChooseTiles : GPUPass<"attn-gpu-choose-tiles"> {
  let summary = "Record each kernel's tile sizes and schedule for a GPU";
  let description = [{
    ```mlir
    kernel.sweep ... { tile.walk (%max, %total, %sum) { ... } }
    ```

    becomes

    ```mlir
    %n = ...  // 1, unless the rows are too few to fill the GPU
    kernel.sweep ... attributes {tiles = {rows = 128, producer = 40, ...}} {
      tile.walk (%max, %total, %sum) parts %n { ... }
    }
    ```
  }];
  let options = [
    Architecture,
    ListOption<"overrides", "set", "std::string",
               "Tile sizes to force, such as columns:64">
  ];
}

def ListLiveTiles : GPUPass<"attn-gpu-list-live-tiles"> {
  let summary = "Have a launch list the live tiles of each block of rows";
  let description = [{
    One list serves all the heads that the predicates do not tell apart.

    ```
    kernel.sweep ... {               %list = memref.alloc
      tile.skip unless %keep   ->    gpu.launch { classify each tile, fill %list }
    }                                kernel.sweep ... { ...  simt.tile_list %list }
    ```
  }];
}

def Schedule : GPUPass<"attn-gpu-schedule"> {
  let summary = "Share out tile programs among blocks, and give their tiles layouts";
  let description = [{
    ```mlir
    kernel.sweep ... { tile.walk { tile.contract ...  tile.reduce ... } }
    ```

    becomes

    ```
    gpu.launch for each block of rows {
      for each listed tile {
        copy later tiles to shared memory
        linalg.matmul                   shared x shared -> registers
        linalg.generic                  one for each step of the update
        linalg.matmul                   registers x shared -> registers
      }
      linalg.generic                    store
    }
    ```
  }];
}

def MoveToHost : GPUPass<"attn-gpu-move-to-host"> {
  let summary = "Have the host work out what all threads of a launch share";
  let description = [{
    A kernel reads its parameters for free, with no registers or instructions.

    ```
    gpu.launch {                  %tiles = %n / 64
      %tiles = %n / 64      ->    %multiplier, %shift = ...  from %tiles
      %head = %block / %tiles     gpu.launch { %head = %block * %multiplier >> %shift }
    ```
  }];
}

def Distribute : GPUPass<"attn-gpu-distribute"> {
  let summary = "Turn ops on tiles into what each thread does of them";
  let description = [{
    ```mlir
    linalg.matmul ins(%weights, %values) outs(%sums : memref<16x8xf32, #layout>)
    ```

    becomes, with a scalar variable for each register of each tile,

    ```mlir
    %fragments = nvvm.ldmatrix ...
    %registers = nvvm.mma.sync ...
    ```
  }];
}

def ExpandMath : GPUPass<"attn-gpu-expand-math"> {
  let summary = "Replace what would be calls of libdevice with instructions";
  let description = [{
    ```
    %y = math.exp %x   ->   %y = ex2.approx(%x * log2(e))
    %z = math.sin %x        %z = math.fma ...               a polynomial
    ```

    With `fastmath<afn>`, an f32 tanh, log, rsqrt or division becomes the GPU's
    approximate instruction.
  }];
}

def OutlineKernels : GPUPass<"attn-gpu-outline-kernels", "mlir::ModuleOp"> {
  let summary = "Split a function into kernels and the entry points of abi.h";
  let description = [{
    ```
    func.func @f {            gpu.module { llvm.func @attn_f_0(...) { A } }
      gpu.launch { A }   ->   llvm.func @f.run(%call) { device.launch(0, ...) }
    ```

    A launch is along x, with a constant number of threads. Its attribute
    `attn.min_blocks` says how many blocks must fit on a multiprocessor.
  }];
  let options = [Architecture];
}

def ConvertToNVVM : GPUPass<"attn-gpu-to-nvvm", "mlir::gpu::GPUModuleOp"> {
  let summary = "Lower kernels to the LLVM and NVVM dialects";
  let description = [{
    ```
    %t = gpu.thread_id x   ->   %t = nvvm.read.ptx.sreg.tid.x
    gpu.barrier                 nvvm.barrier0
    ```
  }];
}

def EmitPTX : GPUPass<"attn-gpu-to-ptx", "mlir::ModuleOp"> {
  let summary = "Replace the kernels with their PTX, as a module attribute";
  let description = [{
    ```
    module { gpu.module { ... } }   ->   module attributes {kernel.ptx = "..."} {}
    ```
  }];
  let options = [Architecture];
}

def PrintPTX : GPUPass<"attn-gpu-print-ptx", "mlir::ModuleOp"> {
  let summary = "Print the PTX that attn-gpu-to-ptx made";
}
