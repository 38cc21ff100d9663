include "mlir/Pass/PassBase.td"

def ReadScalars : Pass<"attn-gpu-read-scalars", "mlir::func::FuncOp"> {
  let summary = "Read the scalars in the host's memory ahead of all kernels";
  let description = [{
    ```
    kernel.loop {                      %x = memref.load %scale[]
      %x = kernel.load %scale[]   ->   kernel.loop {
    ```
  }];
  let dependentDialects = ["mlir::memref::MemRefDialect"];
}

def ExpandMath : Pass<"attn-gpu-expand-math", "mlir::func::FuncOp"> {
  let summary = "Replace what would be calls of libdevice with instructions";
  let description = [{
    `math.exp %x` becomes `ex2.approx(%x * log2(e))`, and `math.sin` a polynomial.
    With `fastmath<afn>`, an f32 tanh, log, rsqrt or division becomes the GPU's
    approximate instruction.
  }];
  let dependentDialects = [
    "mlir::arith::ArithDialect", "mlir::LLVM::LLVMDialect",
    "mlir::math::MathDialect", "mlir::vector::VectorDialect"];
}

def OutlineKernels : Pass<"attn-gpu-outline-kernels", "mlir::ModuleOp"> {
  let summary = "Split a function into kernels and the entry points of abi.h";
  let description = [{
    ```
    func.func @f {            gpu.module { llvm.func @attn_f_0(...) { A } }
      gpu.launch { A }   ->   llvm.func @f.run(%call) { device.launch(0, ...) }
    ```

    A launch is along x, with a constant number of threads. Its attribute
    `attn.min_blocks` says how many blocks must fit on a multiprocessor.
  }];
  let options = [
    Option<"gpu", "gpu", "std::string", "\"sm_80\"", "The architecture">
  ];
  let dependentDialects = [
    "mlir::arith::ArithDialect", "mlir::gpu::GPUDialect",
    "mlir::LLVM::LLVMDialect", "mlir::memref::MemRefDialect",
    "mlir::NVVM::NVVMDialect", "mlir::scf::SCFDialect"];
}

def ConvertToNVVM : Pass<"attn-gpu-to-nvvm", "mlir::gpu::GPUModuleOp"> {
  let summary = "Lower kernels to the LLVM and NVVM dialects";
  let description = "`gpu.barrier` becomes `nvvm.barrier0`, `scf.for` branches, and so on.";
  let dependentDialects = [
    "mlir::cf::ControlFlowDialect", "mlir::LLVM::LLVMDialect",
    "mlir::NVVM::NVVMDialect", "mlir::ub::UBDialect"];
}

def EmitPTX : Pass<"attn-gpu-to-ptx", "mlir::ModuleOp"> {
  let summary = "Replace the kernels with their PTX, as a module attribute";
  let description = [{`gpu.module { ... }` becomes `kernel.ptx = ".version ..."`.}];
  let options = [
    Option<"gpu", "gpu", "std::string", "\"sm_80\"", "The architecture">
  ];
}

def PrintPTX : Pass<"attn-gpu-print-ptx", "mlir::ModuleOp"> {
  let summary = "Print the PTX that attn-gpu-to-ptx made";
}
