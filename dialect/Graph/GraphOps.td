#ifndef ATTN_GRAPH_OPS_TD
#define ATTN_GRAPH_OPS_TD

include "Graph/GraphDialect.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Graph_TensorOpInterface : OpInterface<"TensorOp"> {
  let cppNamespace = "::attn::graph";
  let description = [{ An op whose result types follow from the rest of it. }];
  let methods = [
    InterfaceMethod<[{
      Checks the op's constraints, reporting in the user's terms, and returns
      the types that its results must have. The builder gives the results
      these types, and the verifier compares them.
    }], "::mlir::FailureOr<::llvm::SmallVector<::mlir::Type>>", "inferTypes">];
  let verify = "return ::attn::graph::detail::verifyResultTypes($_op);";
  let verifyWithRegions = 1;
}

class Graph_Op<string mnemonic, list<Trait> traits = []>
    : Op<Graph_Dialect, mnemonic, traits>;

// These have no assembly format: they are written without types, which only
// the enclosing graph can follow, so it parses and prints them. `labels` has
// one letter for each axis, and only serves printing and messages.
class Graph_TensorOp<string mnemonic>
    : Graph_Op<mnemonic, [Pure, HasParent<"GraphOp">,
        DeclareOpInterfaceMethods<Graph_TensorOpInterface>]> {
  let results = (outs Graph_TensorType:$result);
}

//===----------------------------------------------------------------------===//
// Graphs
//===----------------------------------------------------------------------===//

def Graph_GraphOp : Graph_Op<"graph", [IsolatedFromAbove, Symbol]> {
  let summary = "Equations from named inputs to named results";
  let description = [{
    ```mlir
    attn.graph @scale(%x: float[B,D], %by: f32[B|1]) -> (out) {
      %y = attn.map "bd" (%x * %by[b])
      attn.return %y
    }
    ```

    The inputs are the arguments of the body. Bit `a` of an input's entry in
    `broadcast_axes` is set if its axis `a` was written with `|1`. A result
    that declares no element type has `none` in `declared_types`.

    The optional attribute `features` lists the sizes to compile for. An op may
    have the attribute `stored`, and an einsum `virtual`. They change only speed
    and memory.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, StrArrayAttr:$input_names,
                       DenseI32ArrayAttr:$broadcast_axes,
                       StrArrayAttr:$result_names,
                       TypeArrayAttr:$declared_types);
  let regions = (region SizedRegion<1>:$body);
  let hasCustomAssemblyFormat = 1;
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    ::mlir::Block &getBlock() { return getBody().front(); }
    ::mlir::Block::BlockArgListType getInputs() {
      return getBlock().getArguments();
    }
    /// The values that the graph returns.
    ::mlir::OperandRange getOutputs() {
      return getBlock().back().getOperands();
    }
    ::llvm::StringRef getInputName(unsigned input);
    ::llvm::StringRef getResultName(unsigned result);
    bool mayBroadcast(unsigned input, unsigned axis) {
      return getBroadcastAxes()[input] >> axis & 1;
    }
    /// Null if the result declares no element type.
    ::mlir::Type getDeclaredType(unsigned result);
    /// The input that a result is declared `like`, or null.
    ::mlir::BlockArgument getLikeInput(unsigned result);
    /// The `broadcast_axes` of that input, or 0. The result is summed along
    /// those of them that broadcast in a call.
    int32_t getSummedAxes(unsigned result);
    /// How a result is stored: as declared, or else the default.
    ::mlir::Type getResultElementType(unsigned result);
    /// The input that a result is a chain of updates of, or null.
    ::mlir::BlockArgument getUpdatedInput(unsigned result);
    ::mlir::BlockArgument insertInput(unsigned position, ::llvm::StringRef name,
        ::mlir::Type type, int32_t broadcastAxes, ::mlir::Location loc);
    /// The body must end in a return.
    void setResults(::llvm::ArrayRef<NamedResult> results);
    /// Empty unless the graph lists them.
    std::optional<std::set<std::string>> getFeatures();
    void setFeatures(const std::set<std::string> &symbols);
  }];
}

def Graph_ReturnOp
    : Graph_Op<"return", [Pure, Terminator, HasParent<"GraphOp">]> {
  let summary = "Gives a graph its results";
  let arguments = (ins Variadic<Graph_TensorType>:$values);
}

def Graph_ImportOp : Graph_Op<"import",
    [IsolatedFromAbove, NoRegionArguments, NoTerminator, SingleBlock,
     SymbolTable]> {
  let summary = "Makes the graphs of a standard library file callable";
  let description = [{
    `attn.import "norm"`. Parsing fills the body with the file's graphs.
  }];
  let arguments = (ins StrAttr:$library);
  let regions = (region SizedRegion<1>:$graphs);
  let hasCustomAssemblyFormat = 1;
}

def Graph_CallOp : Graph_Op<"call", [Pure, HasParent<"GraphOp">,
    DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Applies a graph that is defined or imported above";
  let arguments = (ins FlatSymbolRefAttr:$callee,
                       Variadic<Graph_TensorType>:$inputs);
  let results = (outs Variadic<Graph_TensorType>:$results);
  let extraClassDeclaration = [{
    /// Null if there is no such graph above the caller.
    GraphOp findCallee(::mlir::SymbolTableCollection &symbols);
  }];
}

//===----------------------------------------------------------------------===//
// Ops on an index space
//===----------------------------------------------------------------------===//

def Graph_EinsumOp : Graph_TensorOp<"einsum"> {
  let summary = "Sums products over the labels that the result lacks";
  let description = [{
    `%s = attn.einsum "b(gr)qd,bgtd->b(gr)qt" %q, %k`

    A term with an excluded factor is skipped. An einsum that sums over no
    label carries exclusion instead.
  }];
  let arguments = (ins Variadic<Graph_TensorType>:$inputs, StrAttr:$pattern,
                       DictionaryAttr:$sizes);
  let extraClassDeclaration = [{ IndexSpace getIndexSpace(); }];
}

def Graph_RearrangeOp : Graph_TensorOp<"rearrange"> {
  let summary = "Splits, merges and transposes axes";
  let description = [{
    `%y = attn.rearrange "b(sl)hd->bhsld" %x sizes (l = 64)`
  }];
  let arguments = (ins Graph_TensorType:$input, StrAttr:$pattern,
                       DictionaryAttr:$sizes);
  let extraClassDeclaration = [{ IndexSpace getIndexSpace(); }];
}

//===----------------------------------------------------------------------===//
// Ops with expressions
//===----------------------------------------------------------------------===//

def Graph_MapOp : Graph_TensorOp<"map"> {
  let summary = "Computes each element from an expression";
  let description = [{
    `%z = attn.map "bhqt" (%s / sqrt(D) + %slope[h] * (t - q))`

    The body takes the result's indices. The result's type gives their sizes.
  }];
  let arguments = (ins StrAttr:$labels);
  let regions = (region SizedRegion<1>:$body);
}

def Graph_MaskOp : Graph_TensorOp<"mask"> {
  let summary = "Excludes or fills the elements where a predicate is false";
  let description = [{
    `%m = attn.mask "bhqt" %z where (t <= q) fill -1e30`

    Both regions take the input's indices. `fill` is empty if the op excludes.
  }];
  let arguments = (ins Graph_TensorType:$input, StrAttr:$labels);
  let regions = (region SizedRegion<1>:$predicate, MaxSizedRegion<1>:$fill);
  let extraClassDeclaration = [{
    bool excludes() { return getFill().empty(); }
  }];
}

def Graph_DropoutOp : Graph_TensorOp<"dropout"> {
  let summary = "Zeroes elements at random and rescales the others";
  let description = [{
    `%y = attn.dropout "bhqt" %p rate (%rate) seed (%seed) shared "bh" stream 1`

    The regions take no indices, and yield an f32 and an i64. Dropouts of
    different streams are independent. Inlining gives a stream of its own to
    each that has none.
  }];
  let arguments = (ins Graph_TensorType:$input, StrAttr:$labels,
                       DenseI64ArrayAttr:$shared_axes,
                       OptionalAttr<I64Attr>:$stream);
  let regions = (region SizedRegion<1>:$rate, SizedRegion<1>:$seed);
}

def Graph_UpdateOp : Graph_TensorOp<"update"> {
  let summary = "A tensor with some of its elements overwritten";
  let description = [{
    `%new = attn.update "bshd" %cache[b, %index + s, h, d] = %k where (s < %n)`

    Both regions take the indices of `source`. `position` yields one subscript
    for each axis of `target`. `predicate` is empty if all is written.
  }];
  let arguments = (ins Graph_TensorType:$target, Graph_TensorType:$source,
                       StrAttr:$labels);
  let regions = (region SizedRegion<1>:$position,
                        MaxSizedRegion<1>:$predicate);
  let extraClassDeclaration = [{
    /// The input at the start of the chain of updates, or null.
    ::mlir::BlockArgument getUpdatedInput();
  }];
}

def Graph_ScatterOp : Graph_TensorOp<"scatter"> {
  let summary = "Sums the elements that share a position";
  let description = [{
    `%sums = attn.scatter "hqt" %w into [H,Q+T-1] at [h, t - q + Q - 1]`

    `position` takes the indices of `source`, and yields one subscript for each
    axis of the result. The result's type gives their sizes.
  }];
  let arguments = (ins Graph_TensorType:$source, StrAttr:$labels);
  let regions = (region SizedRegion<1>:$position);
}

def Graph_StopGradientOp : Graph_TensorOp<"stop_gradient"> {
  let summary = "Its operand, which derivatives take to be constant";
  let description = [{ `%y = attn.stop_gradient %x` }];
  let arguments = (ins Graph_TensorType:$input);
}

//===----------------------------------------------------------------------===//
// Ops along axes
//===----------------------------------------------------------------------===//

def Graph_SoftmaxOp : Graph_TensorOp<"softmax"> {
  let summary = "One softmax over some axes of one or more tensors";
  let description = [{
    `%p, %r, %lse = attn.softmax "bqt" %a over "t", "bqsl" %b over "sl"`

    There is one result for each input. The log-sum-exp may follow them, and
    after that both the largest score and the total.
  }];
  let arguments = (ins Variadic<Graph_TensorType>:$inputs, StrArrayAttr:$labels,
      TypedArrayAttrBase<DenseI64ArrayAttr, "lists of axes">:$input_axes);
  let results = (outs Variadic<Graph_TensorType>:$results);
  let extraClassDeclaration = [{
    /// The axes of an input that the softmax is over, in increasing order.
    ::llvm::ArrayRef<int64_t> getAxes(unsigned input);
    ::llvm::StringRef getLabels(unsigned input);
    ::mlir::ResultRange getWeights() {
      return getResults().take_front(getInputs().size());
    }
    bool isWeights(::mlir::Value result) {
      return ::llvm::is_contained(getWeights(), result);
    }
    /// These three are null unless they were asked for.
    ::mlir::Value getLogSumExp() { return getStatistic(0); }
    ::mlir::Value getMax() { return getStatistic(1); }
    ::mlir::Value getTotal() { return getStatistic(2); }
    ::mlir::Value getStatistic(unsigned number) {
      number += getInputs().size();
      return number < getNumResults() ? getResult(number) : ::mlir::Value();
    }
  }];
}

def Graph_ReduceOp : Graph_TensorOp<"reduce"> {
  let summary = "The sum or maximum over some axes";
  let description = [{
    `%r = attn.reduce sum "btd" %x over "d"`. The axes are in increasing order.
  }];
  let arguments = (ins Graph_Reduction:$kind, Graph_TensorType:$input,
                       StrAttr:$labels, DenseI64ArrayAttr:$axes);
}

def Graph_ScanOp : Graph_TensorOp<"scan"> {
  let summary = "The running sum or maximum along an axis";
  let description = [{
    `%c = attn.scan max "btd" %x over "t" reverse exclusive segments %starts`
  }];
  let arguments = (ins Graph_Reduction:$kind, Graph_TensorType:$input,
                       StrAttr:$labels, I64Attr:$axis, UnitAttr:$reverse,
                       UnitAttr:$exclusive,
                       Optional<Graph_TensorType>:$segments);
}

def Graph_SliceOp : Graph_TensorOp<"slice"> {
  let summary = "The positions from `start` to just before `stop`";
  let description = [{ `%y = attn.slice "btd" %x along "t" from 1 to T` }];
  let arguments = (ins Graph_TensorType:$input, StrAttr:$labels, I64Attr:$axis,
                       Graph_SizeAttr:$start, Graph_SizeAttr:$stop);
}

def Graph_PadOp : Graph_TensorOp<"pad"> {
  let summary = "Adds positions at the ends of an axis";
  let description = [{
    `%y = attn.pad "btd" %x along "t" before 1 after 0 fill -1.0`

    `fill` has the result's element type. Without it, the new positions are
    excluded.
  }];
  let arguments = (ins Graph_TensorType:$input, StrAttr:$labels, I64Attr:$axis,
                       Graph_SizeAttr:$before, Graph_SizeAttr:$after,
                       OptionalAttr<TypedAttrInterface>:$fill);
  let extraClassDeclaration = [{
    bool excludes() { return !getFill(); }
  }];
}

def Graph_ConcatOp : Graph_TensorOp<"concat"> {
  let summary = "Joins tensors along an axis";
  let description = [{ `%y = attn.concat "btd" %a, %b along "t"` }];
  let arguments = (ins Variadic<Graph_TensorType>:$inputs, StrAttr:$labels,
                       I64Attr:$axis);
}

//===----------------------------------------------------------------------===//
// Ops inside expressions; GraphOps.h lists the upstream ones
//===----------------------------------------------------------------------===//

def Graph_ExtractOp : Graph_Op<"extract", [Pure,
    TypesMatchWith<"the result is the widened element", "tensor", "result",
      "::llvm::cast<::attn::graph::TensorType>($_self).getComputeType()">]> {
  let summary = "Reads an element; a subscript out of range is a fault";
  let arguments = (ins Graph_TensorType:$tensor, Variadic<I64>:$subscripts);
  let results = (outs AnyTypeOf<[F32, I64, I1]>:$result);
  let assemblyFormat = [{
    $tensor `[` $subscripts `]` attr-dict `:` qualified(type($tensor))
  }];
  let hasVerifier = 1;
}

def Graph_SizeOp : Graph_Op<"size", [Pure]> {
  let summary = "The value of a size";
  let arguments = (ins Graph_SizeAttr:$size);
  let results = (outs I64:$result);
  let assemblyFormat = "$size attr-dict";
}

def Graph_SigmoidOp : Graph_Op<"sigmoid", [Pure, SameOperandsAndResultType]> {
  let summary = "1 / (1 + exp(-x))";
  let description = [{
    An op of its own, because the derivative of that formula overflows.
  }];
  let arguments = (ins AnyFloat:$operand);
  let results = (outs AnyFloat:$result);
  let assemblyFormat = "$operand attr-dict `:` type($result)";
}

def Graph_WeightOp : Graph_Op<"weight", [Pure, SameOperandsAndResultType]> {
  let summary = "exp(score - max), for a score that is at most `max`";
  let description = [{
    A larger score gives 1, and a score of -inf gives 0 whatever `max` is. The
    derivative is that of the formula.
  }];
  let arguments = (ins AnyFloat:$score, AnyFloat:$max);
  let results = (outs AnyFloat:$result);
  let assemblyFormat = "$score `,` $max attr-dict `:` type($result)";
}

def Graph_ToF32Op : Graph_Op<"to_f32", [Pure]> {
  let summary = "Rounds to f32, even in a call that computes in f64";
  let arguments = (ins AnyTypeOf<[F32, F64]>:$operand);
  let results = (outs F32:$result);
  let assemblyFormat = "$operand attr-dict `:` type($operand)";
}

def Graph_PresentOp : Graph_Op<"present", [Pure]> {
  let summary = "Whether a number is neither excluded nor faulty";
  let arguments = (ins AnyTypeOf<[F32, F64, I64, I1]>:$operand);
  let results = (outs I1:$result);
  let assemblyFormat = "$operand attr-dict `:` type($operand)";
}

def Graph_YieldOp : Graph_Op<"yield", [Pure, Terminator]> {
  let summary = "Ends an expression";
  let arguments = (ins Variadic<AnyTypeOf<[F32, I64, I1]>>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

#endif // ATTN_GRAPH_OPS_TD
