#ifndef ATTN_CPU_OPS
#define ATTN_CPU_OPS

include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def CPU_Dialect : Dialect {
  let name = "cpu";
  let cppNamespace = "::attn::cpu";
  let summary = "What the CPU back end needs beyond upstream's dialects";
}

class CPU_Op<string mnemonic, list<Trait> traits = []>
    : Op<CPU_Dialect, mnemonic, traits>;

class CPU_Buffer<string element> : Type<
    CPred<"$_self == ::mlir::MemRefType::get(::mlir::ShapedType::kDynamic, "
          "::mlir::Builder($_self.getContext()).get" # element # "Type())">,
    "a flat buffer", "::mlir::MemRefType">,
  BuildableType<"::mlir::MemRefType::get(::mlir::ShapedType::kDynamic, "
                "$_builder.get" # element # "Type())">;
def CPU_States : AnyTypeOf<[CPU_Buffer<"F32">, CPU_Buffer<"F64">],
                           "a flat buffer", "::mlir::MemRefType">;
def CPU_Matrix : ConfinedType<AnyStridedMemRef, [HasAnyRankOfPred<[2]>],
                              "of rank 2", "::mlir::MemRefType">;
def CPU_TwoSizes : ConfinedAttr<DenseI64ArrayAttr,
    [DenseArrayCount<2>, DenseArrayStrictlyPositive<DenseI64ArrayAttr>]>;

//===----------------------------------------------------------------------===//
// A block of rows, and the steps of its schedule
//===----------------------------------------------------------------------===//

def CPU_BlockOp : CPU_Op<"block",
    [AttrSizedOperandSegments, NoRegionArguments, NoTerminator, SingleBlock]> {
  let summary = "Runs a sweep on one block of rows";
  let description = [{
    The first region holds a tile program. It runs for `siblings` batch indices
    from `batch`, or as many as the last batch axis has left, and for the rows and
    columns given as `[first, count]`. No block has more rows than `capacity`.

    The `schedule` says how, unless it is empty. `next` is the batch index and
    the row at which the same worker is likely to go on. Sums over the rows add
    to `column_states`, from an offset. `survey` numbers the sweep for `--explain`.
  }];
  let arguments = (ins Index:$batch, Index:$siblings, Index:$first_row,
      Index:$rows, Index:$capacity, Index:$first_column, Index:$columns,
      Index:$part, Optional<Index>:$next_batch, Optional<Index>:$next_row,
      Optional<CPU_States>:$column_states, Optional<Index>:$offset,
      OptionalAttr<I64Attr>:$survey);
  let regions = (region SizedRegion<1>:$program, SizedRegion<1>:$schedule);
  let assemblyFormat = [{
    `batch` $batch `siblings` $siblings `rows` `[` $first_row `,` $rows `]` `of`
    $capacity `columns` `[` $first_column `,` $columns `]` `part` $part
    (`next` $next_batch^ `,` $next_row)?
    (`column_states` $column_states^ `[` $offset `]`
     `` custom<States>(type($column_states)))?
    attr-dict-with-keyword $program `schedule` $schedule
  }];
  let hasRegionVerifier = 1;
}

def CPU_PrepareTileOp : CPU_Op<"prepare_tile"> {
  let summary = "Does the work on some columns that a block's panels share";
  let description = [{
    It comes before any `cpu.update` of that tile. `full` says that no panel can
    do without its products.
  }];
  let arguments = (ins Index:$first, Index:$count, Index:$sibling, I1:$full);
  let assemblyFormat =
      "` ` `[` $first `,` $count `]` `sibling` $sibling `full` $full attr-dict";
}

def CPU_PreparePanelOp : CPU_Op<"prepare_panel"> {
  let summary = "Does the work on some rows that all their tiles share";
  let arguments = (ins Index:$first, Index:$count, Index:$sibling);
  let assemblyFormat = "` ` `[` $first `,` $count `]` `sibling` $sibling attr-dict";
}

def CPU_UpdateOp : CPU_Op<"update", [AttrSizedOperandSegments]> {
  let summary = "Runs a walk's update on some rows and some columns of a tile";
  let description = [{
    `full` says that every predicate holds there. `finite` says, for each product
    with a `where`, that its values may simply be multiplied by weights of zero.
  }];
  let arguments = (ins Index:$first_row, Index:$rows, Index:$first_column,
      Index:$columns, Index:$first_of_tile, Index:$columns_of_tile,
      Index:$sibling, I1:$full, Variadic<I1>:$finite,
      Optional<CPU_States>:$states);
  let assemblyFormat = [{
    `rows` `[` $first_row `,` $rows `]` `columns` `[` $first_column `,` $columns `]`
    `of` `[` $first_of_tile `,` $columns_of_tile `]` `sibling` $sibling
    `full` $full (`finite` $finite^)?
    (`states` $states^ `` custom<States>(type($states)))? attr-dict
  }];
}

def CPU_QueueOp : CPU_Op<"queue"> {
  let summary = "Has a block's products prefetch from a queue, as `cpu.prefetch`";
  let arguments = (ins CPU_Buffer<"Index">:$queue,
                       MemRefRankOf<[Index], [0]>:$next,
                       DenseI64ArrayAttr:$bytes, I64Attr:$entries);
  let assemblyFormat =
      "$bytes `from` $entries `of` $queue `at` $next attr-dict `:` type($next)";
}

//===----------------------------------------------------------------------===//
// Skipping
//===----------------------------------------------------------------------===//

def CPU_ClassifyOp : CPU_Op<"classify", [NoTerminator, SingleBlock]> {
  let summary = "Finds whether predicates hold anywhere in a tile, or everywhere";
  let description = [{
    The region has axes like a sweep's, and ends in a `tile.skip`. Doubt makes
    `any` true and `all` false. A tile of nothing but fills counts only `if` asked.

    It may read memory that varies along as many of the tile's sides as it `scans`,
    with vectors of `lanes`. With `by_head`, rows on either side of the end of the
    last row axis are bounded apart.
  }];
  let arguments = (ins Variadic<Index>:$extents, Index:$first_row, Index:$rows,
      Index:$first_column, Index:$columns, I1:$visits_fills,
      DenseI32ArrayAttr:$roles, ConfinedAttr<I32Attr, [IntMaxValue<2>]>:$scans,
      ConfinedAttr<I32Attr, [IntPositive]>:$lanes, UnitAttr:$by_head);
  let results = (outs I1:$any, I1:$all);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    `(` $extents `)` `roles` $roles `rows` `[` $first_row `,` $rows `]`
    `columns` `[` $first_column `,` $columns `]` `fills` `if` $visits_fills
    `scans` $scans `lanes` $lanes (`by_head` $by_head^)? $region attr-dict
  }];
  let hasRegionVerifier = 1;
}

def CPU_ForLiveOp : CPU_Op<"for_live", [NoTerminator, SingleBlock]> {
  let summary = "Visits the columns that are not dead, `step` at a time";
  let description = [{
    `test` gets a first column and a count, and ends in a `cpu.classify` of them.
    The other region gets the same, and whether they are known to be full. With
    `joined`, it gets all the live steps between two dead ones at once.
  }];
  let arguments = (ins Index:$first, Index:$count,
      ConfinedAttr<I64Attr, [IntPositive]>:$step, UnitAttr:$joined);
  let regions = (region SizedRegion<1>:$test, SizedRegion<1>:$region);
  let assemblyFormat = [{
    ` ` `[` $first `,` $count `]` `step` $step (`joined` $joined^)? $test `do` $region
    attr-dict
  }];
  let hasRegionVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Micro-kernels
//===----------------------------------------------------------------------===//

def CPU_ContractOp : CPU_Op<"contract",
    [AttrSizedOperandSegments, SingleBlock, NoTerminator]> {
  let summary = "Multiplies two tiles, and hands the sums to an epilogue";
  let description = [{
    The product of an m x k and a k x n tile, with k > 0. It is never stored
    whole, as `linalg.matmul`'s would be. Each register block, which is `%count`
    rows from `%first` by `%lanes` columns, goes to the epilogue in row-major
    order. Linalg ops there loop over the columns and then the rows.

    `lhs` gives the rows of one block, since each block's may be packed apart.
    Operands narrower than the sums are packed along k: each f32 of a product of
    `bf16 to f32` holds two numbers, and `%k` counts those pairs.

    - `block` is the most rows of a block, and its columns. `tail` replaces it
      where n is small enough. Blocks are whole, so n is rounded up, as is an m
      that is not constant.
    - `unroll` is the most steps of k in each trip of a block's loop, and
      `usual_k` is what to plan that loop for.
    - With a queue, as in `cpu.prefetch`, each trip prefetches a little of it.
      `pieces` is where its entries end, and the bytes of each.
  }];
  let arguments = (ins Index:$m, Index:$n, Index:$k, TypeAttr:$operand_type,
      TypeAttr:$sum_type, CPU_Matrix:$rhs, CPU_TwoSizes:$block,
      OptionalAttr<CPU_TwoSizes>:$tail,
      ConfinedAttr<I64Attr, [IntPositive]>:$unroll, I64Attr:$usual_k,
      Optional<MemRefRankOf<[Index], [1]>>:$queue,
      Optional<MemRefRankOf<[Index], [0]>>:$next,
      OptionalAttr<CPU_TwoSizes>:$pieces);
  let regions = (region SizedRegion<1>:$lhs, SizedRegion<1>:$epilogue);
  let assemblyFormat = [{
    ` ` `[` $m `,` $n `,` $k `]` $operand_type `to` $sum_type `block` $block
    (`tail` $tail^)? `unroll` $unroll `usual_k` $usual_k
    (`prefetch` $pieces `of` $queue^ `at` $next `:` type($queue) `,` type($next))?
    `rhs` $rhs `:` type($rhs) `lhs` $lhs `epilogue` $epilogue attr-dict
  }];
  let hasRegionVerifier = 1;
}

def CPU_YieldLhsOp : CPU_Op<"yield_lhs",
    [Pure, Terminator, HasParent<"ContractOp">]> {
  let summary = "Gives a register block its rows of the left operand";
  let arguments = (ins CPU_Matrix:$rows);
  let assemblyFormat = "$rows attr-dict `:` type($rows)";
}

def CPU_MicroKernelOp : CPU_Op<"micro_kernel", [AutomaticAllocationScope,
    NoRegionArguments, NoTerminator, RecursiveMemoryEffects, SingleBlock]> {
  let summary = "Runs its body as a function of its own";
  let description = [{
    A hot loop nest then has every register, and a cold one does not slow the
    compilation of its task.
    Stack memory that only the body uses is undefined each time that it starts.
  }];
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$region attr-dict";
}

def CPU_PrefetchOp : CPU_Op<"prefetch"> {
  let summary = "Prefetches the next part of a queue of stretches of memory";
  let description = [{
    The queue is a ring of `entries`. Each has a stretch for each of `bytes`,
    given by its address, which may point anywhere. `next` is a position in
    256ths of an entry. The op prefetches one of `parts` of each stretch from
    there, and adds `advance`. In an unrolled or vectorized loop it runs once for
    each trip.
  }];
  let arguments = (ins MemRefRankOf<[Index], [1]>:$queue,
                       MemRefRankOf<[Index], [0]>:$next, Index:$advance,
                       DenseI64ArrayAttr:$bytes,
                       ConfinedAttr<I32Attr, [IntPositive]>:$parts,
                       ConfinedAttr<I32Attr, [IntPositive]>:$entries);
  let assemblyFormat = [{
    $bytes `in` $parts `from` $entries `of` $queue `at` $next `by` $advance attr-dict
    `:` type($queue) `,` type($next)
  }];
  let extraClassDeclaration = "static constexpr int64_t whole = 256;";
}

def CPU_PairDotOp : CPU_Op<"pair_dot", [Pure, SameOperandsAndResultType]> {
  let summary = "Adds two products of bf16 numbers to a sum";
  let description = [{
    The bits of each f32 in `x` and in `y` are those of two bf16 numbers. The
    high halves multiply, as do the low ones.
  }];
  let arguments = (ins AnyType:$sum, AnyType:$x, AnyType:$y);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$sum `,` $x `,` $y attr-dict `:` type($result)";
}

#endif // ATTN_CPU_OPS
