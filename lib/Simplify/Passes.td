include "mlir/Pass/PassBase.td"

def InlinePass : Pass<"attn-inline", "::mlir::ModuleOp"> {
  let summary = "Replace calls by their callees and keep only the entry graph";
}

def CheckMixedSumsPass : Pass<"attn-check-mixed-sums", "::mlir::ModuleOp"> {
  let summary = "Refuse a sum that would lose a term to another term's mask";
}

def ExpandMaskedWeightsPass
    : Pass<"attn-expand-masked-weights", "::mlir::ModuleOp"> {
  let summary = "Spell out where a softmax's masked weights read as 0";
}

def SimplifyPass : Pass<"attn-simplify", "::mlir::ModuleOp"> {
  let summary = "Remove the unused and the repeated ops of each graph";
}

def OrderContractionsPass
    : Pass<"attn-order-contractions", "::mlir::ModuleOp"> {
  let summary = "Split einsums into pairwise ones, in the cheapest order";
}

def ContractTablesPass : Pass<"attn-contract-tables", "::mlir::ModuleOp"> {
  let summary = "Multiply by a table, not by the vectors that are read from it";
}

def JoinSumsPass : Pass<"attn-join-sums", "::mlir::ModuleOp"> {
  let summary = "Make one sum of those that take the same softmax's weights";
}
