include "mlir/Pass/PassBase.td"

def ChooseTiles : Pass<"attn-cpu-choose-tiles", "mlir::func::FuncOp"> {
  let summary = "Record each kernel's tile sizes for a processor";
  let options = [
    Option<"cpu", "cpu", "std::string", "\"\"",
           "An LLVM processor name; the host by default">,
    ListOption<"overrides", "set", "std::string",
               "Tile sizes to force, such as columns:64">
  ];
}

def TileKernels : Pass<"attn-cpu-tile", "mlir::func::FuncOp"> {
  let summary = "Turn loops and sweeps into launches of linalg ops on tiles";
  let options = [
    Option<"survey", "survey", "bool", "false",
           "Report how each tile was classified">
  ];
  let dependentDialects = [
    "mlir::arith::ArithDialect", "mlir::linalg::LinalgDialect",
    "mlir::math::MathDialect", "mlir::memref::MemRefDialect",
    "mlir::scf::SCFDialect"];
}

def Vectorize : Pass<"attn-cpu-vectorize", "mlir::func::FuncOp"> {
  let summary = "Turn linalg ops on tiles into loops of vector ops";
  let dependentDialects = [
    "mlir::arith::ArithDialect", "mlir::LLVM::LLVMDialect",
    "mlir::memref::MemRefDialect", "mlir::scf::SCFDialect",
    "mlir::vector::VectorDialect"];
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

def ConvertToLLVM : Pass<"attn-cpu-to-llvm", "mlir::ModuleOp"> {
  let summary = "Lower what is left to the LLVM dialect";
  let dependentDialects = [
    "mlir::cf::ControlFlowDialect", "mlir::LLVM::LLVMDialect"];
}
