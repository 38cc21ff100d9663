include "mlir/Pass/PassBase.td"

def Prepare : Pass<"attn-gpu-prepare", "mlir::func::FuncOp"> {
  let summary = "Suit sweeps and their operands to tensor cores";
  let dependentDialects = [
    "mlir::arith::ArithDialect", "mlir::memref::MemRefDialect"];
}

def ChooseTiles : Pass<"attn-gpu-choose-tiles", "mlir::func::FuncOp"> {
  let summary = "Record each kernel's tile sizes and schedule for a GPU";
  let options = [
    Option<"gpu", "gpu", "std::string", "\"sm_80\"", "The architecture">,
    ListOption<"overrides", "set", "std::string",
               "Tile sizes to force, such as columns:64">
  ];
}

defvar LaunchDialects = [
  "mlir::arith::ArithDialect", "mlir::gpu::GPUDialect",
  "mlir::linalg::LinalgDialect", "mlir::LLVM::LLVMDialect",
  "mlir::math::MathDialect", "mlir::memref::MemRefDialect",
  "mlir::NVVM::NVVMDialect", "mlir::scf::SCFDialect",
  "mlir::vector::VectorDialect", "attn::simt::SIMTDialect"];

def TileKernels : Pass<"attn-gpu-tile", "mlir::func::FuncOp"> {
  let summary = "Turn loops and sweeps into launches of linalg ops on tiles";
  let dependentDialects = LaunchDialects;
}

def Distribute : Pass<"attn-gpu-distribute", "mlir::func::FuncOp"> {
  let summary = "Turn ops on tiles into what each thread does of them";
  let dependentDialects = LaunchDialects;
}
