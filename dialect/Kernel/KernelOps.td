#ifndef ATTN_KERNEL_OPS
#define ATTN_KERNEL_OPS

include "Kernel/Real.td"
include "Kernel/Variation.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Kernel_Dialect : Dialect {
  let name = "kernel";
  let cppNamespace = "::attn::kernel";
  let summary = "Fused kernels over memrefs, in index notation";
  let description = [{
    A kernel's body is scalar code over its axes, with no loops in it. A value
    varies along the axes that it depends on; `dot` and `accumulate` sum axes
    away. Back ends choose the loops.

    Arithmetic is in f32, or in f64 if the function has the attribute `kernel.f64`.
  }];
}

def Kernel_Role : I32Enum<"Role", "what an axis is to a kernel", [
    I32EnumCase<"Batch", 0, "batch">, I32EnumCase<"Row", 1, "rows">,
    I32EnumCase<"Column", 2, "columns">, I32EnumCase<"Depth", 3, "depth">,
    I32EnumCase<"Width", 4, "width">, I32EnumCase<"Part", 5, "parts">]> {
  let cppNamespace = "::attn::kernel";
}

def Kernel_Combiner : I32EnumAttr<"Combiner", "how terms combine", [
    I32EnumAttrCase<"Sum", 0, "sum">, I32EnumAttrCase<"Max", 1, "max">,
    I32EnumAttrCase<"Softmax", 2, "softmax">]> {
  let cppNamespace = "::attn::kernel";
}

class Kernel_Op<string mnemonic, list<Trait> traits = []>
    : Op<Kernel_Dialect, mnemonic, traits>;

//===----------------------------------------------------------------------===//
// The two kernel forms
//===----------------------------------------------------------------------===//

// One extent, role and block argument for each axis.
class Kernel_FormOp<string mnemonic>
    : Kernel_Op<mnemonic, [RecursiveMemoryEffects, SingleBlock, NoTerminator,
        DeclareOpInterfaceMethods<OpAsmOpInterface,
                                  ["getAsmBlockArgumentNames"]>]> {
  let regions = (region SizedRegion<1>:$region);
  let hasCustomAssemblyFormat = 1;
  let hasRegionVerifier = 1;
  let extraClassDefinition = [{
    ParseResult $cppClass::parse(OpAsmParser &parser, OperationState &state) {
      return parseForm(parser, state);
    }
    void $cppClass::print(OpAsmPrinter &printer) { printForm(printer, *this); }
    void $cppClass::getAsmBlockArgumentNames(Region &region, OpAsmSetValueNameFn setName) {
      nameAxes(region, setName);
    }
  }];
}

def Kernel_LoopOp : Kernel_FormOp<"loop"> {
  let summary = "Runs its body at each point of its batch axes";
  let description = [{
    An `ordered` loop visits the points in row-major order. A loop with a
    `scan` also has one column axis, which it walks in sequence.
  }];
  let arguments = (ins Variadic<Index>:$extents, DenseI32ArrayAttr:$roles,
                       UnitAttr:$ordered);
}

def Kernel_SweepOp : Kernel_FormOp<"sweep"> {
  let summary = "Walks a matrix of rows and columns without storing it";
  let description = [{
    `dot` ops produce the matrix, pointwise ops are its body, and its consumers
    are one `accumulate`, one `scatter_add`, stores, or checks. Stores after an
    `accumulate` run once for each row, or for each row and width index.

    ```mlir
    kernel.sweep rows(%q < %Q) columns(%t < %T) depth(%d < %D) width(%e < %E) {
      %a = kernel.load %queries[%q, %d] : memref<?x?xf32>
      %b = kernel.load %keys[%t, %d] : memref<?x?xf32>
      %v = kernel.load %values[%t, %e] : memref<?x?xf32>
      %s = kernel.dot %a, %b over %d
      %weighted, %max, %total = kernel.accumulate softmax %s values %v
      %o = arith.divf %weighted, %total : f32
      kernel.store %o, %out[%q, %e] : memref<?x?xf32>
    }
    ```

    `few_rows` says how many rows to expect, when that is too few to fill a
    vector. It changes speed only.

    After `attn-merge-sweeps`, a sweep may have several consumers, each an
    `accumulate sum` or a `scatter_add`. The width axes of such an `accumulate`
    are those of its values, and each store takes the results of just one.

    `attn-tile` replaces the producers and consumers with ops of the `tile`
    dialect.
  }];
  let arguments = (ins Variadic<Index>:$extents, DenseI32ArrayAttr:$roles,
                       OptionalAttr<I64Attr>:$few_rows);
}

//===----------------------------------------------------------------------===//
// Inside a kernel
//===----------------------------------------------------------------------===//

class Kernel_AccessOp<string mnemonic, string value, string before>
    : Kernel_Op<mnemonic, [AttrSizedOperandSegments,
        TypesMatchWith<value # " has the element type", "memref", value,
          "::llvm::cast<::mlir::MemRefType>($_self).getElementType()">]> {
  let assemblyFormat = before #
      "$memref `[` $indices `]` (`if` $guard^)? attr-dict `:` type($memref)";
  let hasVerifier = 1;
  let extraClassDefinition = [{
    LogicalResult $cppClass::verify() {
      if (std::ssize(getIndices()) != getMemref().getType().getRank())
        return emitOpError("needs one index for each axis of the memref");
      return success();
    }
  }];
}

def Kernel_LoadOp : Kernel_AccessOp<"load", "result", ""> {
  let summary = "Reads an element; where the guard is false, gives any value";
  let arguments = (ins Arg<AnyStridedMemRef, "", [MemRead]>:$memref,
                       Variadic<Index>:$indices, Optional<I1>:$guard);
  let results = (outs AnyType:$result);
}

def Kernel_StoreOp : Kernel_AccessOp<"store", "value", "$value `,` "> {
  let summary = "Writes an element, unless the guard is false";
  let arguments = (ins AnyType:$value,
                       Arg<AnyStridedMemRef, "", [MemWrite]>:$memref,
                       Variadic<Index>:$indices, Optional<I1>:$guard);
}

def Kernel_ScatterAddOp : Kernel_AccessOp<"scatter_add", "value", "$value `,` "> {
  let summary = "Adds to an element, unless the guard is false";
  let description = [{
    Runs at each point of a loop, or for each element of a sweep's matrix. Any
    number of them may add to the same element. The memref is a dense temporary
    that an earlier kernel has filled, and that this one does not read.
  }];
  let arguments = (ins Real:$value,
                       Arg<MemRefOf<[Real]>, "", [MemRead, MemWrite]>:$memref,
                       Variadic<Index>:$indices, Optional<I1>:$guard);
}

def Kernel_DotOp : Kernel_Op<"dot",
    [NoMemoryEffect, NotPointwise, HasParent<"SweepOp">,
     AllTypesMatch<["row", "column", "result"]>]> {
  let summary = "Sums a row operand times a column operand over depth axes";
  let description = [{
    An `ordered` dot gives the same bits for the same operands in any sweep,
    whatever its sizes and its tiles. Otherwise a back end may sum in any order,
    and move scales across the sum.

    Two things go with `ordered`. `exchanged` says that the row is the second
    operand of the contraction. `precision` is the type whose accuracy the
    products need, in place of what the function's tensors suggest.
  }];
  let arguments = (ins Real:$row, Real:$column, Variadic<Index>:$depth,
                       OptionalAttr<TypeAttr>:$precision, UnitAttr:$ordered,
                       UnitAttr:$exchanged);
  let results = (outs Real:$result);
  let assemblyFormat = [{
    $row `,` $column `over` $depth (`ordered` $ordered^)?
    (`exchanged` $exchanged^)? attr-dict `` custom<Real>(type($result))
  }];
  let extraClassDeclaration = [{
    /// For a sweep whose rows and columns trade places.
    void exchange() {
      (*this)->setOperands(0, 2, {getColumn(), getRow()});
      setExchanged(getOrdered() && !getExchanged());
    }
  }];
}

// This and `scan` decide which axes a kernel's stores run along, so neither may
// be erased just because its results are unused.
def Kernel_AccumulateOp : Kernel_Op<"accumulate",
    [AttrSizedOperandSegments, NotPointwise, HasParent<"SweepOp">,
     AllTypesMatch<["term", "weighted", "max", "total"]>,
     OptionalLike<"factor", "term">, OptionalLike<"value", "term">]> {
  let summary = "Combines the columns of each row";
  let description = [{
    Over the columns where `keep` holds, with w standing for the term under
    `sum`, and for exp(term - max) under `softmax`:

    - `weighted` is the sum of w * factor * value (not under `max`),
    - `max` is the largest term (not under `sum`),
    - `total` is the sum of w (not under `max`).

    Other columns have no influence, whatever their values. `softmax` also
    leaves out terms of -inf.

    With `transposed`, rows and columns trade places: the op combines the rows
    of each column, and its values vary along the rows. Only a sweep with
    several consumers has such an op.

    With `approximate`, a softmax's exponents may be rounded as if its terms had
    only 16 bits.
  }];
  let arguments = (ins Kernel_Combiner:$combiner, Real:$term, Optional<I1>:$keep,
                       Optional<Real>:$factor, Optional<Real>:$value,
                       UnitAttr:$transposed, UnitAttr:$approximate);
  let results = (outs Real:$weighted, Real:$max, Real:$total);
  let assemblyFormat = [{
    $combiner $term (`if` $keep^)? (`times` $factor^)? (`values` $value^)?
    (`transposed` $transposed^)? (`approximate` $approximate^)? attr-dict
    `` custom<Real>(type($term))
  }];
  let extraClassDeclaration = [{
    /// The role that it sums away, and the one that its results vary along.
    Role getSummedRole() { return getTransposed() ? Role::Row : Role::Column; }
    Role getKeptRole() { return getTransposed() ? Role::Column : Role::Row; }
  }];
}

def Kernel_ScanOp : Kernel_Op<"scan",
    [AllTypesMatch<["term", "result"]>, NotPointwise, HasParent<"LoopOp">]> {
  let summary = "The running sum or maximum along the column axis";
  let description = [{
    A segment begins at each column where `segments` holds, whichever way the
    scan runs, and each segment is scanned on its own.
  }];
  let arguments = (ins Kernel_Combiner:$combiner, AnyTypeOf<[F32, F64, I64]>:$term,
                       Optional<I1>:$segments, UnitAttr:$reverse,
                       UnitAttr:$exclusive);
  let results = (outs AnyTypeOf<[F32, F64, I64]>:$result);
  let assemblyFormat = [{
    $combiner $term (`segments` $segments^)? (`reverse` $reverse^)?
    (`exclusive` $exclusive^)? attr-dict `:` type($result)
  }];
}

def Kernel_CheckOp : Kernel_Op<"check"> {
  let summary = "Fails the call where `failed` holds; later kernels do not run";
  let arguments = (ins I1:$failed, StrAttr:$message);
  let assemblyFormat = "$failed `,` $message attr-dict";
}

//===----------------------------------------------------------------------===//
// The launch plan
//===----------------------------------------------------------------------===//

def Kernel_LaunchOp : Kernel_Op<"launch",
    [AutomaticAllocationScope, SingleBlock, NoTerminator]> {
  let summary = "Runs tasks in parallel";
  let description = [{
    The block arguments are the task's number and its worker's. A
    `memref.alloc` in the body is scratch, with a size defined outside.
  }];
  let arguments = (ins Index:$tasks);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$tasks attr-dict-with-keyword $region";
  let hasVerifier = 1;
}

def Kernel_SurveyOp : Kernel_Op<"survey"> {
  let summary = "Reports a live part of a tile to the host, for `--explain`";
  let arguments = (ins Variadic<Index>:$facts);
  let assemblyFormat = "$facts attr-dict";
}

def Kernel_WorkersOp : Kernel_Op<"workers", [Pure]> {
  let summary = "How many workers the call has";
  let results = (outs Index:$result);
  let assemblyFormat = "attr-dict";
}

def Kernel_WorkspaceOp : Kernel_Op<"workspace", [Pure]> {
  let summary = "The caller's memory for temporaries and scratch";
  let arguments = (ins Index:$bytes);
  let results = (outs MemRefRankOf<[I8], [1]>:$result);
  let assemblyFormat = "$bytes attr-dict `:` type($result)";
}

def Kernel_TensorMapOp : Kernel_Op<"tensor_map",
    [Pure, AttrSizedOperandSegments]> {
  let summary = "Describes a tensor to a GPU's copy engine";
  let description = [{
    Axes are innermost first, and all but the first have a stride in bytes.
    The op runs on the host. In a `gpu.launch`, the result is the generic
    address of the map.
  }];
  let arguments = (ins Index:$address, Variadic<Index>:$sizes,
                       Variadic<Index>:$strides, DenseI64ArrayAttr:$box,
                       I64Attr:$element_bytes, I64Attr:$swizzle);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    $address `sizes` `[` $sizes `]` `strides` `[` $strides `]` `box` $box
    attr-dict `:` type($result)
  }];
  let hasVerifier = 1;
}

#endif // ATTN_KERNEL_OPS
