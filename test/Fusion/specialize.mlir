// RUN: attn-opt %s --attn-specialize="float=bf16 sizes=D=64 strided=k leading-rank=2 rows=3" -o %t
// RUN: FileCheck %s --input-file %t --check-prefix RECORDED
// RUN: attn-opt %t --attn-fuse | FileCheck %s
// RUN: attn-opt %s --attn-specialize --attn-fuse | FileCheck %s --check-prefix MANY
// RUN: attn-opt %s --attn-specialize="leading-rank=0 rows=3" --attn-fuse | FileCheck %s --check-prefix UNBATCHED
// RUN: not attn-opt %s --attn-specialize=float=f8 2>&1 | FileCheck %s --check-prefix TYPE
// RUN: not attn-opt %s --attn-specialize=sizes=D 2>&1 | FileCheck %s --check-prefix SIZE
// RUN: not attn-opt %s --attn-specialize=float=i8 2>&1 | FileCheck %s --check-prefix INTEGER
// RUN: not attn-opt %s --attn-specialize=sizes=D=-1 2>&1 | FileCheck %s --check-prefix NEGATIVE
// RUN: not attn-opt %s --attn-specialize=sizes=D=1,D=2 2>&1 | FileCheck %s --check-prefix TWICE
// RUN: not attn-opt %s --attn-specialize=leading-rank=-1 2>&1 | FileCheck %s --check-prefix RANK
// RUN: not attn-opt %s --attn-fuse 2>&1 | FileCheck %s --check-prefix MISSING

// UNBATCHED: few_rows = 4

// RECORDED: contiguous = array<i1: true, false, true>, few_rows = 4 : i64
// RECORDED-SAME: leading_rank = 2 : i64, sizes = {D = 64 : i64}, types = ["bf16", "f32", "bf16"]

// CHECK: %arg0: memref<?x?x?x64xbf16, strided<[?, ?, ?, 1]>>
// CHECK-SAME: %arg1: memref<?x?x?x64xf32, strided<[?, ?, ?, ?]>>
// CHECK: kernel.sweep {{.*}} attributes {few_rows = 4 : i64}
// MANY-NOT: few_rows

// TYPE: unknown float type 'f8'
// SIZE: expected NAME=NUMBER, not 'D'
// INTEGER: unknown float type 'i8'
// NEGATIVE: expected NAME=NUMBER, not 'D=-1'
// TWICE: the size D is given twice
// RANK: must not be negative
// MISSING: run attn-specialize first
attn.graph @f(%q: float[...,Q,D], %k: f32[...,T,D]) -> (out) {
  %s = attn.einsum "bqd,btd->bqt" %q, %k
  %p = attn.softmax "bqt" %s over "t"
  %o = attn.einsum "bqt,btd->bqd" %p, %k
  attn.return %o
}
