// RUN: attn-opt %s --attn-order-contractions | FileCheck %s

// CHECK-LABEL: @two_steps
// CHECK-NEXT: %o.part = attn.einsum "hte,htd->hed" %v, %k
// CHECK-NEXT: %o = attn.einsum
attn.graph @two_steps(%q: float[H,Q,D], %k: float[H,T,D], %v: float[H,T,E]) -> (out) {
  %s = attn.einsum "hqd,htd->hqt" %q, %k
  %o = attn.einsum "hqt,hte->hqe" %s, %v
  attn.return %o
}

// The keys take the scale, so that no keys still give 0.
// CHECK-LABEL: @scaled
// CHECK-NEXT: %z = attn.map "" (1.0 / T * %by)
// CHECK-NEXT: attn.einsum "abc,->abc" %k, %z
attn.graph @scaled(%q: float[H,Q,D], %k: float[H,T,D], %v: float[H,T,E], %by: f32) -> (out) {
  %s = attn.einsum "hqd,htd->hqt" %q, %k
  %z = attn.map "hqt" (%s / T * %by)
  %o = attn.einsum "hqt,hte->hqe" %z, %v
  attn.return %o
}

// CHECK-LABEL: @grouped
// CHECK-NEXT: "gte,gtd->ged" %v, %k
attn.graph @grouped(%q: float[H,Q,D], %k: float[G,T,D], %v: float[G,T,E]) -> (out) {
  %s = attn.einsum "(gr)qd,gtd->(gr)qt" %q, %k
  %o = attn.einsum "(gr)qt,gte->(gr)qe" %s, %v
  attn.return %o
}

// CHECK-LABEL: @not_linear
// CHECK: %s = attn.einsum
attn.graph @not_linear(%q: float[H,Q,D], %k: float[H,T,D], %v: float[H,T,E]) -> (out) {
  %s = attn.einsum "hqd,htd->hqt" %q, %k
  %z = attn.map "hqt" (1 / %s)
  %o = attn.einsum "hqt,hte->hqe" %z, %v
  attn.return %o
}

// CHECK-LABEL: @read_twice
// CHECK: %s = attn.einsum
attn.graph @read_twice(%q: float[H,Q,D], %k: float[H,T,D], %v: float[H,T,E]) -> (out, scores) {
  %s = attn.einsum "hqd,htd->hqt" %q, %k
  %o = attn.einsum "hqt,hte->hqe" %s, %v
  attn.return %o, %s
}

// CHECK-LABEL: @excluded
// CHECK: %s = attn.einsum
attn.graph @excluded(%q: float[H,Q,D], %k: float[H,T,D], %v: float[H,T,E]) -> (out) {
  %s = attn.einsum "hqd,htd->hqt" %q, %k
  %m = attn.mask "hte" %v where (t < 3)
  %o = attn.einsum "hqt,hte->hqe" %s, %m
  attn.return %o
}

// CHECK-LABEL: @quadratic_anyway
// CHECK: %s = attn.einsum
attn.graph @quadratic_anyway(%q: float[H,Q,D], %k: float[H,T,D], %v: float[H,T,E], %w: float[H,Q,T,E]) -> (out) {
  %s = attn.einsum "hqd,htd->hqt" %q, %k
  %o = attn.einsum "hqt,hqte->hqe" %s, %w
  attn.return %o
}

// CHECK-LABEL: @layers
// CHECK: %s = attn.einsum
attn.graph @layers(%x: float[B,T,M], %w: float[H,D,M], %u: float[H,D,N]) -> (out) {
  %s = attn.einsum "btm,hdm->bthd" %x, %w
  %o = attn.einsum "bthd,hdn->btn" %s, %u
  attn.return %o
}
