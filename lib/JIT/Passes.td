include "mlir/Pass/PassBase.td"

def PrintAssembly : Pass<"attn-cpu-print-assembly", "mlir::ModuleOp"> {
  let summary = "Print the machine code that the JIT would make of a module";
  let options = [
    Option<"cpu", "cpu", "std::string", "\"\"",
           "An LLVM processor name; the host by default">
  ];
}
