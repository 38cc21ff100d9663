include "mlir/Pass/PassBase.td"

def Gradient : Pass<"attn-gradient", "mlir::ModuleOp"> {
  let summary = "Make the entry graph give its inputs' gradients too";
  let description = [{
    Adds an input `d_<result>` for each result in `of`, and a result `d_<input>`
    for each input in `wrt`. With `part=forward`, the graph returns what the
    backward pass needs instead, and with `part=backward` it takes those.
  }];
  let options = [
    ListOption<"wrt", "wrt", "std::string",
               "The inputs to differentiate; by default all floats">,
    ListOption<"of", "of", "std::string",
               "The results that have gradients; by default all floats">,
    Option<"part", "part", "Derivative", "Derivative::Gradient",
           "Which passes the graph makes", [{::llvm::cl::values(
             clEnumValN(Derivative::Gradient, "both", "forward and backward"),
             clEnumValN(Derivative::Forward, "forward", "saves residuals"),
             clEnumValN(Derivative::Backward, "backward", "reads them"))}]>
  ];
}

def Tangent : Pass<"attn-tangent", "mlir::ModuleOp"> {
  let summary = "Make the entry graph give its results' tangents too";
  let description = [{
    Adds an input `t_<input>` for each input in `wrt`, and a result `t_<result>`
    for each result in `of`.
  }];
  let options = [
    ListOption<"wrt", "wrt", "std::string",
               "The inputs that have tangents; by default all floats">,
    ListOption<"of", "of", "std::string",
               "The results to differentiate; by default all floats">
  ];
}
