// RUN: rm -rf %t && split-file %s %t
// DEFINE: %{explain} = --random B=1,H=2,Q=40,T=50,D=16,E=16 --explain

//--- plain
// RUN: attn-run %t/plain %{explain} --grad | FileCheck %t/plain --implicit-check-not block
// CHECK: tile: %s [H,Q,T], because its readers skip tiles
// CHECK: stored: %o [H,Q,E], because it is small beside its cost
attn.graph @f(%q: float[B,H,Q,D], %k: float[B,H,T,D], %v: float[B,H,T,E]) -> (out) {
  %s = attn.einsum "bhqd,bhtd->hqt" %q, %k
  %m = attn.mask "hqt" %s where (t <= q)
  %p = attn.softmax "hqt" %m over "t"
  %o = attn.einsum "hqt,bhte->hqe" %p, %v
  attn.return %o
}

//--- scan
// The last value before the scan is kept, so that its kernel skips what is masked.
// RUN: attn-run %t/scan %{explain} | FileCheck %t/scan
// CHECK: blocks in loop 1, along b h q
// CHECK: block: %gate [B,H,Q,T], because %run scans it
attn.graph @f(%q: float[B,H,Q,D], %k: float[B,H,T,D], %v: float[B,H,T,E]) -> (out) {
  %s = attn.einsum "bhqd,bhtd->bhqt" %q, %k
  %m = attn.mask "bhqt" %s where (t <= q)
  %gate = attn.map "bhqt" (sigmoid(%m))
  %run = attn.scan sum "bhqt" %gate over "t"
  %o = attn.einsum "bhqt,bhte->bhqe" %run, %v
  attn.return %o
}

//--- cost
// Two sweeps make shallow products again, and share deep ones.
// RUN: attn-run %t/cost --random N=40,D=16 --explain | FileCheck %t/cost --check-prefix SHALLOW
// RUN: attn-run %t/cost --random N=40,D=512 --explain | FileCheck %t/cost --check-prefix DEEP
// SHALLOW: tile: %s [N,N], because for each element, computing it 2 times takes 32 more flops, and keeping it moves 12 bytes
// DEEP: block: %s [N,N], because for each element, computing it 2 times takes 1024 more flops, and keeping it moves 12 bytes
attn.graph @f(%x: float[N,D], %y: float[N,D]) -> (by_row, by_column) {
  %s = attn.einsum "id,jd->ij" %x, %y
  %p, %by_row = attn.softmax "ij" %s over "j"
  %r, %by_column = attn.softmax "ij" %s over "i"
  attn.return %by_row, %by_column
}

//--- returned
// RUN: attn-run %t/returned %{explain} | FileCheck %t/returned
// CHECK: depth
// CHECK-NOT: depth
// CHECK: block: %s [B,H,Q,T], because 2 kernels take the weights of its softmax
attn.graph @f(%q: float[B,H,Q,D], %k: float[B,H,T,D], %v: float[B,H,T,E]) -> (out, weights) {
  %s = attn.einsum "bhqd,bhtd->bhqt" %q, %k
  %p = attn.softmax "bhqt" %s over "t"
  %o = attn.einsum "bhqt,bhte->bhqe" %p, %v
  attn.return %o, %p
}

//--- checked
// Whether a bad index counts depends on the scores, and checks run ahead of products.
// RUN: attn-run %t/checked --random Q=9,T=13,D=4 --explain --check | FileCheck %t/checked
// CHECK: block: %s [Q,T], because the subscripts that %{{.*}} checks depend on it
// CHECK: out: {{.*}} ok
attn.graph @f(%q: float[Q,D], %k: float[T,D], %v: float[T,D], %gain: float[T], %at: i32[T]) -> (out) {
  %s = attn.einsum "qd,td->qt" %q, %k {virtual}
  %z = attn.map "qt" (%s * %gain[%at[t]])
  %m = attn.mask "qt" %z where (%s > 0)
  %total = attn.reduce sum "qt" %m over "t"
  %w = attn.map "qt" (%m + %total[q])
  %o = attn.einsum "qt,td->qd" %w, %v
  attn.return %o
}

//--- rewrites
// RUN: attn-run %t/rewrites %{explain} | FileCheck %t/rewrites
// CHECK: rewritten: %second is joined with %first
// CHECK: declined: %again is not joined with %first, because it sums the weights in another way
attn.graph @f(%q: float[B,H,Q,D], %k: float[B,H,T,D], %v: float[B,H,T,E]) -> (out, other) {
  %s = attn.einsum "bhqd,bhtd->bhqt" %q, %k
  %p = attn.softmax "bhqt" %s over "t"
  %first = attn.einsum "bhqt,bhte->bhqe" %p, %v
  %second = attn.einsum "bhqt,bhtd->bhqd" %p, %k
  %again = attn.einsum "bhqt,bhqd->bhtd" %p, %q
  attn.return %again, %second
}

//--- lengths
// An axis under a softmax is a length, even where it lies like a layer's width.
// RUN: attn-run %t/lengths --random B=1,Q=40,T=50,D=16 --explain | FileCheck %t/lengths
// CHECK: compiled for these values of D{{$}}
// CHECK: tile: %s
attn.graph @f(%q: float[B,Q,D], %k: float[D,T], %v: float[T,D]) -> (out) {
  %s = attn.einsum "bqd,dt->bqt" %q, %k
  %p = attn.softmax "bqt" %s over "t"
  %o = attn.einsum "bqt,td->bqd" %p, %v
  attn.return %o
}

//--- pages
// So is one that is made of pages whose size is compiled for.
// RUN: sed 's/-> (out) {/-> (out) attributes {features = ["D", "E", "S"]} {/' %examples/paged.mlir > %t/hinted
// RUN: grep features %t/hinted
// RUN: attn-opt %t/hinted --attn-to-tile=sizes=D=16,E=16,S=8 | FileCheck %t/pages
// CHECK-NOT: memref.alloc
// CHECK: tile.contract
