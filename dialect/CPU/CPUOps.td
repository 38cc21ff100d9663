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

def CPU_Matrix : ConfinedType<AnyStridedMemRef, [HasAnyRankOfPred<[2]>],
                              "of rank 2", "::mlir::MemRefType">;
def CPU_TwoSizes : ConfinedAttr<DenseI64ArrayAttr,
    [DenseArrayCount<2>, DenseArrayStrictlyPositive<DenseI64ArrayAttr>]>;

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
  let summary = "Runs its body, a hot loop nest that needs every register";
  let description = [{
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
