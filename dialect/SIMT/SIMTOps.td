#ifndef ATTN_SIMT_OPS
#define ATTN_SIMT_OPS

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def SIMT_Dialect : Dialect {
  let name = "simt";
  let cppNamespace = "::attn::simt";
  let summary = "Matrices that the threads of a GPU block hold together";
  let description = [{
    A tile is a memref of rank 2 whose memory space is its layout. Threads run
    a linalg op on tiles together, and all other code each for itself.
  }];
  let useDefaultAttributePrinterParser = 1;
}

//===----------------------------------------------------------------------===//
// Layouts
//===----------------------------------------------------------------------===//

def SIMT_RegistersAttr : AttrDef<SIMT_Dialect, "Registers"> {
  let mnemonic = "registers";
  let summary = "Which element each register of each thread holds";
  let description = [{
    The register's number and the thread's are written in digits, least
    significant first. `8 by (1, 0)` is a digit with 8 values, each one row
    further. Threads that differ only in a digit `by (0, 0)` hold copies.
    This is the accumulator of one `mma.sync`:

    ```mlir
    #simt.registers<[2 by (0, 1), 2 by (8, 0)],
                    threads [4 by (0, 2), 8 by (1, 0)]>
    ```
  }];
  let parameters = (ins ArrayRefParameter<"Digit">:$registers,
                        ArrayRefParameter<"Digit">:$threads);
  let assemblyFormat = [{
    `<` custom<Digits>($registers) `,` `threads` custom<Digits>($threads) `>`
  }];
  let extraClassDeclaration = [{
    /// The layout of tensor-core products: 16 rows to each warp in turn.
    static RegistersAttr getProduct(mlir::MLIRContext *context, Offset shape,
                                    int64_t warps);
    /// Runs of `run` columns, with `across` neighbouring threads in a row.
    static RegistersAttr getRuns(mlir::MLIRContext *context, Offset shape,
                                 int64_t threads, int64_t run, int64_t across);

    Offset getShape() const;
    mlir::MemRefType getTileType(mlir::Type element) const;
    /// The layout of one value for each position of the other dimension.
    RegistersAttr collapse(int dimension) const;
    /// The layout of one value for each row and each thread that shares it.
    RegistersAttr collapseRegistersOfRows() const;
    /// Where each register lies from the thread's first.
    llvm::SmallVector<Offset> getRegisterOffsets() const;
    /// How many neighbouring columns a thread's first registers hold.
    int64_t getRun() const;
  }];
}

def SIMT_SharedAttr : AttrDef<SIMT_Dialect, "Shared"> {
  let mnemonic = "shared";
  let summary = "Where each element lies in shared memory";
  let description = [{
    The columns are cut into panels of `swizzle` bytes, each row-major. The
    16-byte chunks of a panel's rows are permuted as TMA and `wgmma` expect,
    which also keeps `ldmatrix` free of bank conflicts. A swizzle of 0 is plain
    row-major order.
  }];
  let parameters = (ins "int64_t":$swizzle);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

//===----------------------------------------------------------------------===//
// Ops on whole tiles
//===----------------------------------------------------------------------===//

class SIMT_Op<string mnemonic, list<Trait> traits = []>
    : Op<SIMT_Dialect, mnemonic, traits>;

class TileIn<string layout, string summary> : Type<And<[
    MemRefRankOf<[AnyType], [2]>.predicate,
    CPred<"::llvm::isa_and_nonnull<" # layout # ">(::llvm::cast<"
          "::mlir::MemRefType>($_self).getMemorySpace())">]>,
    summary, "::mlir::MemRefType">;
def SharedTile : TileIn<"SharedAttr", "a tile in shared memory">;
def RegisterTile : TileIn<"RegistersAttr", "a tile in registers">;

def SIMT_TileListOp : SIMT_Op<"tile_list"> {
  let summary = "In a sweep, says where an earlier launch has listed its live tiles";
  let arguments = (ins MemRefRankOf<[I32], [1]>:$records);
  let assemblyFormat = "$records attr-dict `:` type($records)";
}

def SIMT_SharedOp : SIMT_Op<"shared", [Pure]> {
  let summary = "The tile at a byte address in shared memory";
  let arguments = (ins I32:$address);
  let results = (outs SharedTile:$result);
  let assemblyFormat = "$address attr-dict `:` type($result)";
}

def SIMT_CopyBoxOp : SIMT_Op<"copy_box"> {
  let summary = "Has the copy engine fill a tile, one box for each panel";
  let description = [{
    One thread runs this. Coordinates are innermost first, and `barrier` is the
    address of the mbarrier that counts the bytes.
  }];
  let arguments = (ins AnyType:$map, Variadic<I32>:$coordinates,
                       SharedTile:$tile, I32:$barrier);
  let assemblyFormat = [{
    $map `[` $coordinates `]` `to` $tile `signal` $barrier attr-dict
    `:` type($map) `,` type($tile)
  }];
}

def SIMT_WaitOp : SIMT_Op<"wait"> {
  let summary = "Waits until at most `pending` groups of products are running";
  let description = [{
    A `linalg.matmul` with the attribute `simt.async` runs on warpgroups, and
    its result may be used only after a wait that names it.
  }];
  let arguments = (ins I64Attr:$pending, Variadic<RegisterTile>:$tiles);
  let assemblyFormat = "$pending `for` $tiles attr-dict `:` type($tiles)";
}

//===----------------------------------------------------------------------===//
// Ops on elements
//===----------------------------------------------------------------------===//

def SIMT_PositionOp : SIMT_Op<"position", [Pure]> {
  let summary = "In a linalg.generic, `begin` plus the index of one loop";
  let description = [{
    With `of_run`, all elements of a run get the position of its first, and
    share whatever is computed from that alone.
  }];
  let arguments = (ins I32:$begin, I64Attr:$dimension, UnitAttr:$of_run);
  let results = (outs I32:$result);
  let assemblyFormat = "$begin `along` $dimension (`of_run` $of_run^)? attr-dict";
}

// With `in_runs`, the elements of each run of the layout are neighbours in
// memory, aligned as a whole and share their guard: one access moves them all.
// With `in_rows`, the elements of each whole row are neighbours. With both, a
// store's rows are aligned to 16 bytes.

def SIMT_LoadOp : SIMT_Op<"load", [MemoryEffects<[MemRead]>]> {
  let summary = "Reads global memory, or gives zero where the guard is false";
  let arguments = (ins I64:$address, Optional<I1>:$guard, UnitAttr:$in_runs,
                       UnitAttr:$in_rows);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    $address (`if` $guard^)? (`in_runs` $in_runs^)?
    (`in_rows` $in_rows^)? attr-dict `:` type($result)
  }];
}

def SIMT_StoreOp : SIMT_Op<"store", [MemoryEffects<[MemWrite]>]> {
  let summary = "Writes global memory, or adds to it atomically";
  let arguments = (ins AnyType:$value, I64:$address, Optional<I1>:$guard,
                       UnitAttr:$in_runs, UnitAttr:$in_rows, UnitAttr:$adds);
  let assemblyFormat = [{
    (`adds` $adds^)? $value `,` $address (`if` $guard^)? (`in_runs` $in_runs^)?
    (`in_rows` $in_rows^)? attr-dict `:` type($value)
  }];
}

def SIMT_FetchOp : SIMT_Op<"fetch", [MemoryEffects<[MemRead]>]> {
  let summary = "A run of elements on its way to shared memory";
  let description = [{
    The first `count` elements of the run are copied asynchronously, and the
    rest are zero. The result may only be yielded to a shared tile.
  }];
  let arguments = (ins I64:$address, I32:$count);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$count `from` $address attr-dict `:` type($result)";
}

#endif // ATTN_SIMT_OPS
