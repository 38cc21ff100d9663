// RUN: attn-opt %s --split-input-file --attn-contract-tables --attn-simplify | FileCheck %s

// CHECK-LABEL: @both_sides(
// CHECK: %[[BY_ENTRY:.*]] = attn.einsum "hqd,{{.}}d->hq{{.}}" %q, %for_keys
// CHECK: %near = attn.map "hqt" (%[[BY_ENTRY]][h, q, %entry[q, t]])
// CHECK: attn.scatter "hqt" %{{.*}} into [H,Q,9]
// CHECK: attn.einsum "hq{{.}},{{.}}d->hqd"
attn.graph @both_sides(%q: float[H,Q,D], %k: float[H,T,D], %for_keys: float[9,D], %for_values: float[9,D]) -> (out) {
  %entry = attn.map "qt" (min(max(t - q + 4, 0), 8)) sizes (q = Q, t = T)
  %keys = attn.map "qtd" (%for_keys[%entry[q, t], d])
  %values = attn.map "qtd" (%for_values[%entry[q, t], d])
  %s = attn.einsum "hqd,htd->hqt" %q, %k
  %near = attn.einsum "hqd,qtd->hqt" %q, %keys
  %z = attn.map "hqt" (%s + %near)
  %p = attn.softmax "hqt" %z over "t"
  %o = attn.einsum "hqt,qtd->hqd" %p, %values
  attn.return %o
}

// -----

// Each query reads a few keys, and a product with all of them would cost far more.
// CHECK-LABEL: @chosen_keys(
// CHECK: attn.einsum "hqd,qnd->hqn" %q, %keys
// CHECK-NOT: attn.scatter
attn.graph @chosen_keys(%q: float[H,Q,D], %k: float[T,D], %chosen: i32[Q,N]) -> (out) {
  %keys = attn.map "qnd" (%k[%chosen[q, n], d])
  %s = attn.einsum "hqd,qnd->hqn" %q, %keys
  %p = attn.softmax "hqn" %s over "n"
  %o = attn.einsum "hqn,qnd->hqd" %p, %keys
  attn.return %o
}
