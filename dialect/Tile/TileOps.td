#ifndef ATTN_TILE_OPS
#define ATTN_TILE_OPS

include "Kernel/Real.td"
include "Kernel/Variation.td"
include "mlir/Dialect/Arith/IR/ArithBase.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Tile_Dialect : Dialect {
  let name = "tile";
  let cppNamespace = "::attn::tile";
  let summary = "A sweep's algorithm on tiles, for no target";
  let description = [{
    These ops stand in a `kernel.sweep`, and keep its index notation: a value is
    written as one element, and stands for the tile along the axes that it
    varies along. So the program has no sizes, layouts or edges in it, and each
    back end brings its own.
  }];
}

class Tile_Op<string mnemonic, list<Trait> traits = []>
    : Op<Tile_Dialect, mnemonic, traits>;

defvar NamesResults =
  DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmResultNames"]>;

//===----------------------------------------------------------------------===//
// The walk and its states
//===----------------------------------------------------------------------===//

def Tile_InitOp : Tile_Op<"init", [NoMemoryEffect, NotPointwise]> {
  let summary = "A state before any column: the identity of its reduction";
  let description = [{
    It has an element for each row, and for each index of the `width` axes. A
    `transposed` state has them for each column, and sums the rows away.
  }];
  let arguments = (ins F32Attr:$value, Variadic<Index>:$width,
                       UnitAttr:$transposed);
  let results = (outs Real:$result);
  let assemblyFormat = [{
    $value (`along` $width^)? (`transposed` $transposed^)? attr-dict
    `` custom<Real>(type($result))
  }];
}

// An op with a result for each of its `inits`, and block arguments like them.
class Tile_StatesOp<string mnemonic, Trait segments>
    : Tile_Op<mnemonic, [segments, InferTypeOpAdaptor, NotPointwise, SingleBlock,
        HasParent<"kernel::SweepOp">, DeclareOpInterfaceMethods<OpAsmOpInterface,
          ["getAsmResultNames", "getAsmBlockArgumentNames"]>]> {
  let results = (outs Variadic<Real>:$results);
  let hasRegionVerifier = 1;
  let extraClassDefinition = [{
    AxisInfo::Set $cppClass::findAxes(const AxisInfo &axes, Value state, AxisInfo::Set) {
      return axes.of(findInit(getInits(), state));
    }
    void $cppClass::getAsmResultNames(OpAsmSetValueNameFn setName) {
      nameStates(getResults(), getInits(), setName);
    }
    void $cppClass::getAsmBlockArgumentNames(Region &region, OpAsmSetValueNameFn setName) {
      nameStates(region.getArguments(), getInits(), setName);
    }
    LogicalResult $cppClass::inferReturnTypes(MLIRContext *, std::optional<Location>,
                                              Adaptor op, SmallVectorImpl<Type> &types) {
      llvm::append_range(types, op.getInits().getTypes());
      return success();
    }
  }];
}

def Tile_WalkOp : Tile_StatesOp<"walk", AttrSizedOperandSegments> {
  let summary = "Takes a tile of rows through the tiles of columns";
  let description = [{
    `update` gets the states, and yields them after one more tile. `merge` gets
    the states of two sets of columns, one list after the other, and yields those
    of their union. What follows the walk runs once, on its results.

    1. Each state starts as a `tile.init`, and goes `into` just one `tile.reduce`
       or `tile.contract`, whose result is yielded in its place.
    2. A state that other ops read, such as a running maximum, is a *pivot*. It
       is a `tile.reduce` of a `tile.stage`, with no `times`.
       It comes before the states that need it, and has no width.
    3. A walk with states has a `merge`, in which a state needs only the pivots.
    4. A `times` factor follows from pivots, and from what all of a tile shares.

    An element that is the identity of each pivot, and of each reduction that
    needs no pivot, must have no effect. Back ends pad tiles with such elements.

    `parts` asks `attn-split-columns` to share the columns among so many tasks.
    Such a walk has no effects and no transposed state.
  }];
  let arguments = (ins Variadic<Real>:$inits, Optional<Index>:$parts);
  let regions = (region SizedRegion<1>:$update, MaxSizedRegion<1>:$merge);
  let assemblyFormat = [{
    `(` $inits `` custom<Reals>(ref($inits), type($inits)) `)` (`parts` $parts^)?
    attr-dict-with-keyword $update (`merge` $merge^)?
  }];
}

def Tile_MergeOp : Tile_StatesOp<"merge", SameVariadicOperandSize> {
  let summary = "Merges the states that the parts of a walk have left";
  let description = [{
    It stands in place of a walk, and has that walk's `merge`. `states` vary
    along the sweep's `parts` axis. With no parts, the sweep does nothing.

    A part that `tile.skip` rules out need neither leave states nor be merged.
  }];
  let arguments = (ins Variadic<Real>:$inits, Variadic<Real>:$states);
  let regions = (region SizedRegion<1>:$merge);
  let assemblyFormat = [{
    `(` $states `` custom<Reals>(ref($states), type($states)) `)` `into`
    `(` $inits `` custom<Reals>(ref($inits), type($inits)) `)` attr-dict-with-keyword $merge
  }];
}

def Tile_YieldOp : Tile_Op<"yield",
    [Pure, Terminator, ParentOneOf<["WalkOp", "MergeOp"]>]> {
  let summary = "Gives the next states";
  let arguments = (ins Variadic<Real>:$states);
  let assemblyFormat = [{
    attr-dict ($states^ `` custom<Reals>(ref($states), type($states)))?
  }];
}

//===----------------------------------------------------------------------===//
// Ops on whole tiles
//===----------------------------------------------------------------------===//

class Tile_UpdateOp<string mnemonic, list<Trait> traits = []>
    : Tile_Op<mnemonic, traits # [NoMemoryEffect, NotPointwise, NamesResults]> {
  let results = (outs Real:$result);
}

def Tile_StageOp : Tile_UpdateOp<"stage", [AllTypesMatch<["value", "result"]>]> {
  let summary = "Holds a tile of the matrix for later steps, such as the scores";
  let arguments = (ins Real:$value);
  let assemblyFormat = "$value attr-dict `` custom<Real>(type($value))";
}

def Tile_ReduceOp : Tile_UpdateOp<"reduce",
    [AllTypesMatch<["term", "state", "result"]>, OptionalLike<"rescale", "term">]> {
  let summary = "Combines a tile's terms into a state, times an optional factor";
  let arguments = (ins AtomicRMWKindAttr:$kind, Real:$term, Real:$state,
                       Optional<Real>:$rescale);
  let assemblyFormat = [{
    $kind $term `into` $state (`times` $rescale^)? attr-dict
    `` custom<Real>(type($term))
  }];
  let hasVerifier = 1;
}

defvar OperandType = TypeAttrOf<AnyTypeOf<[F64, F32, F16, BF16]>>;

def Tile_ContractOp : Tile_UpdateOp<"contract",
    [AttrSizedOperandSegments, AllTypesMatch<["lhs", "rhs", "result"]>,
     OptionalLike<"state", "result">, OptionalLike<"rescale", "result">]> {
  let summary = "A product of two tiles";
  let description = [{
    With no state it sums over `depth`, and makes a tile of the matrix from a row
    operand and a column operand.

    With a state it adds the product of weights, which are a `tile.stage`, and
    values. Terms that `where` rules out have a weight of zero, and must not
    reach the sum even if their value is NaN.

    The multiplier may take each operand rounded to the type that is stated.
    `ordered`, `exchanged` and `precision` are those of `kernel.dot`.
  }];
  let arguments = (ins Real:$lhs, Real:$rhs, Variadic<Index>:$depth,
                       Optional<Real>:$state, Optional<Real>:$rescale,
                       Optional<I1>:$where, OperandType:$lhs_type,
                       OperandType:$rhs_type, OptionalAttr<TypeAttr>:$precision,
                       UnitAttr:$ordered, UnitAttr:$exchanged);
  let assemblyFormat = [{
    $lhs `,` $rhs (`over` $depth^)? (`into` $state^)? (`times` $rescale^)?
    (`where` $where^)? (`ordered` $ordered^)? (`exchanged` $exchanged^)?
    attr-dict `:` $lhs_type `,` $rhs_type `->` type($result)
  }];
}

//===----------------------------------------------------------------------===//
// Shortcuts, which a back end is free to ignore
//===----------------------------------------------------------------------===//

def Tile_SkipOp : Tile_Op<"skip", [AttrSizedOperandSegments]> {
  let summary = "Says which tiles can be left out";
  let description = [{
    An element has no effect unless one of `live` holds there. Where `unfilled`
    is false its effect rounds to nothing, or else a `tile.redo` says so. Where
    `products` is false it has an effect, but one that needs no product.
  }];
  let arguments = (ins Variadic<I1>:$live, Optional<I1>:$unfilled,
                       Optional<I1>:$products);
  let assemblyFormat = [{
    (`unless` $live^)? (`unfilled` $unfilled^)? (`products` $products^)?
    attr-dict
  }];
}

def Tile_RedoOp : Tile_Op<"redo", [AttrSizedOperandSegments]> {
  let summary = "Says which rows a quick walk may have got wrong";
  let description = [{
    A quick walk skips filled tiles, and ignores the `where` of each `sum` that a
    redo names. A row must then be walked in full if `condition` holds and its
    `sum` is not finite, as far as those are given.
  }];
  let arguments = (ins Optional<I1>:$condition, Optional<Real>:$sum);
  let assemblyFormat = [{
    (`if` $condition^)? (`unless_finite` $sum^ `` custom<Real>(type($sum)))?
    attr-dict
  }];
  let hasVerifier = 1;
}

def Tile_ExpectOp : Tile_Op<"expect"> {
  let summary = "Gives the usual value of a number that all of a tile shares";
  let arguments = (ins F32:$value, F32Attr:$usual);
  let assemblyFormat = "$value `=` $usual attr-dict";
}

#endif // ATTN_TILE_OPS
