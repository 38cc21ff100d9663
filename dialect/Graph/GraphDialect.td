#ifndef ATTN_GRAPH_DIALECT_TD
#define ATTN_GRAPH_DIALECT_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def Graph_Dialect : Dialect {
  let name = "attn";
  let cppNamespace = "::attn::graph";
  let summary = "The equations of a layer, on tensors with named sizes";
  let description = [{
    This is the language that users write; docs/language.md is its manual.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::math::MathDialect"];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let extraClassDeclaration = [{ DeclaredGraphs declaredGraphs; }];
}

def Graph_AnyFloatType : TypeDef<Graph_Dialect, "AnyFloat"> {
  let mnemonic = "float";
  let summary = "f32, bf16, f16 or f64, as each call decides";
}

def Graph_RealType : TypeDef<Graph_Dialect, "Real"> {
  let mnemonic = "real";
  let summary = "f32, or f64 in a call that computes in f64";
}

def Graph_LikeType : TypeDef<Graph_Dialect, "Like"> {
  let mnemonic = "like";
  let summary = "for a result, the type and shape that a call gives an input";
  let parameters = (ins "unsigned":$input);
  let assemblyFormat = "`<` $input `>`";
}

def Graph_ShapeParameter : TypeParameter<"::attn::graph::Shape", "sizes"> {
  let cppAccessorType = "::llvm::ArrayRef<::attn::SizeExpr>";
}

def Graph_TensorType : TypeDef<Graph_Dialect, "Tensor"> {
  let mnemonic = "tensor";
  let summary = "a tensor with named sizes";
  let description = [{
    `!attn.tensor<float[B,H/G,T + 1]>`, or `!attn.tensor<i32>` for a scalar.
    An input's elements are `!attn.float`, `!attn.real`, f32, bf16, f16, i1, i8,
    ui8, i32 or i64. Those of an op's result are f32, i64 or i1, and there f32
    stands for f64 in a call that computes in f64.
  }];
  let parameters = (ins "::mlir::Type":$elementType,
                        Graph_ShapeParameter:$shape);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    unsigned getRank() const { return getShape().size(); }
    /// What an element widens to when it is read: f32, i64 or i1.
    ::mlir::Type getComputeType() const;
    /// Whether the first axis is `...`.
    bool hasLeadingAxis() const;
    /// As a signature spells it: `float[B,T]`.
    std::string str() const;
  }];
}

def Graph_SizeAttr : AttrDef<Graph_Dialect, "Size"> {
  let mnemonic = "size";
  let summary = "a symbolic size";
  let parameters = (ins AttrParameter<"::attn::SizeExpr", "size",
                                      "const ::attn::SizeExpr &">:$value);
  let hasCustomAssemblyFormat = 1;
  let returnType = "::attn::SizeExpr";
  let convertFromStorage = "$_self.getValue()";
  let constBuilderCall =
      "::attn::graph::SizeAttr::get($_builder.getContext(), $0)";
}

def Graph_Reduction : I32EnumAttr<"Reduction", "sum or max", [
    I32EnumAttrCase<"Sum", 0, "sum">, I32EnumAttrCase<"Max", 1, "max">]> {
  let cppNamespace = "::attn::graph";
}

#endif // ATTN_GRAPH_DIALECT_TD
