// The graph dialect.
//
// An expression is a region with one i64 argument for each axis of its op. It
// reads tensors from above through attn.extract, and holds attn.size,
// attn.sigmoid, attn.weight, attn.to_f32, attn.present and these upstream ops,
// on i1, i64, f32 and f64:
//
//   arith  constant select cmpi cmpf addi subi muli floordivsi remsi minsi
//          maxsi andi ori xori shli shrsi addf subf mulf divf negf minimumf
//          maximumf extui sitofp uitofp fptosi extf truncf
//   math   absi absf exp log log1p sqrt rsqrt tanh erf sin cos powf floor
//          roundeven
//
// `and`, `or` and `if` are all selects, which read only the arm they choose.
// `not` is xori with true. bf16 and f16 occur only between a truncf and an
// extf. Some ops mean more here than upstream, so upstream's folders must not
// run on a graph:
//
//   floordivsi, remsi   round down, and give 0 when dividing by 0
//   shli, shrsi         clamp the count to 0..63
//   fptosi              saturates, and gives 0 for NaN
//
// A call that computes in f64 reads each f32 here as f64. So that it loses no
// digits, a constant that f32 rounds also has an `exact` attribute.

#ifndef ATTN_GRAPH_GRAPHOPS_H
#define ATTN_GRAPH_GRAPHOPS_H

#include "Graph/Calls.h"
#include "Graph/IndexSpace.h"
#include "Graph/Names.h"
#include "Graph/Sizes.h"
#include "Runtime/Signature.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace attn::graph {

struct NamedResult {
  std::string name;
  /// As in `declared_types`.
  mlir::Type declaredType;
  mlir::Value value;
};

namespace detail {
mlir::LogicalResult verifyResultTypes(mlir::Operation *op);
} // namespace detail
} // namespace attn::graph

#include "Graph/GraphDialect.h.inc"
#include "Graph/GraphEnums.h.inc"
#include "Graph/GraphInterfaces.h.inc"
#define GET_ATTRDEF_CLASSES
#include "Graph/GraphAttrs.h.inc"
#define GET_TYPEDEF_CLASSES
#include "Graph/GraphTypes.h.inc"
#define GET_OP_CLASSES
#include "Graph/GraphOps.h.inc"

namespace attn::graph {

/// The attributes that say how to compile a graph, and change no result but by
/// rounding.
inline constexpr llvm::StringLiteral featuresHint = "features",
                                     orderedHint = "ordered",
                                     storedHint = "stored",
                                     virtualHint = "virtual";

inline constexpr llvm::StringLiteral exactName = "exact";

/// The number of an `arith.constant` as it was written.
mlir::TypedAttr getExactValue(mlir::Operation *constant);

inline TensorType typeOf(mlir::Value tensor) {
  return llvm::cast<TensorType>(tensor.getType());
}

inline llvm::ArrayRef<SizeExpr> shapeOf(mlir::Value tensor) {
  return typeOf(tensor).getShape();
}

/// Reports an error and returns null if there is no such type.
TensorType getTensorType(mlir::Location loc, mlir::Type elementType,
                         Shape shape);

/// What an expression yields.
inline mlir::OperandRange getYielded(mlir::Region &expression) {
  return expression.front().back().getOperands();
}

/// The tensors that an op reads: its operands, and those in its expressions.
llvm::SmallVector<mlir::Value> getReadTensors(mlir::Operation *op);

/// Whether `op` is a `reduce max` or a `scan max`.
bool takesMaximum(mlir::Operation *op);

/// The last graph of a file, or null if there is none.
GraphOp getEntry(mlir::ModuleOp module);

/// Leaves `featureSizes` empty.
Signature getSignature(GraphOp graph);

/// The storage of an element type. Empty for `float`.
std::optional<DType> getDType(mlir::Type elementType);

/// An element type as users spell it: `float`, `u8`.
llvm::StringRef spellElementType(mlir::Type elementType);

/// Null if `spelling` is not an element type.
mlir::Type getElementType(mlir::MLIRContext *context, llvm::StringRef spelling);

/// "a float", "an integer" or "a boolean".
llvm::StringRef describeKind(mlir::Type elementType);

/// The `sizes` clause of an einsum or a rearrange.
NamedSizes getNamedSizes(mlir::DictionaryAttr sizes);

/// Visits every size in `op` that must be whole and not negative.
void forEachSize(mlir::Operation *op,
                 llvm::function_ref<void(const SizeExpr &)> visit);

} // namespace attn::graph

#endif // ATTN_GRAPH_GRAPHOPS_H
