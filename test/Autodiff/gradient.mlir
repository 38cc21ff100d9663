// RUN: attn-opt %s --split-input-file --attn-gradient | FileCheck %s

// The weights are computed again, and δ comes from the result, even through dropout.
// CHECK-LABEL: @attention_gradient(
// CHECK-SAME: %d_out: float[Q,E]) -> (out, d_q: like %q, d_k: like %k, d_v: like %v)
// CHECK-SAME: features = ["D", "E"]
// CHECK: %p.again = attn.map "qt" (weight(%m, %p.max[q]) * %p.scale[q])
// CHECK: %d_kept = attn.einsum "qe,te->qt" %d_out, %v {virtual}
// CHECK: %p.delta = attn.einsum "qe,qe->q" %o, %d_out
// CHECK: %d_m = attn.map "qt" (%p.again * (%d_p - %p.delta[q]))
// CHECK-NEXT: %d_q = attn.einsum "qt,td->qd" %d_m, %k
attn.graph @attention(%q: float[Q,D], %k: float[T,D], %v: float[T,E]) -> (out) {
  %s = attn.einsum "qd,td->qt" %q, %k
  %m = attn.mask "qt" %s where (t <= q)
  %p = attn.softmax "qt" %m over "t"
  %kept = attn.dropout "qt" %p rate (0.5) seed (1)
  %o = attn.einsum "qt,te->qe" %kept, %v
  attn.return %o
}

// -----

// A read that never repeats a position is undone by another read.
// CHECK-LABEL: @mirror_gradient(
// CHECK-NOT: attn.scatter
// CHECK: %d_y[T - 1 - a]
attn.graph @mirror(%x: float[T]) -> (y) {
  %y = attn.map "t" (%x[T - 1 - t]) sizes (t = T)
  attn.return %y
}

// -----

// A bias that is made from a table has no gradient of its own.
// CHECK-LABEL: @table_gradient(
// CHECK-NOT: %d_bias
// CHECK: attn.scatter "bqt" %d_z into [Q + T] at [t - q + Q]
attn.graph @table(%q: float[B,Q,D], %k: float[B,T,D], %table: float[Q+T]) -> (lse) {
  %bias = attn.map "qt" (%table[t - q + Q]) sizes (q = Q, t = T)
  %s = attn.einsum "bqd,btd->bqt" %q, %k
  %z = attn.map "bqt" (%s + %bias[q, t])
  %p, %lse = attn.softmax "bqt" %z over "t"
  attn.return %lse
}

// -----

// A matrix is summed along one side first, which a sweep can do.
// CHECK-LABEL: @temperature_gradient(
// CHECK: attn.reduce sum "bqt" %d_heat over "t"
// CHECK-NEXT: attn.reduce sum "bq" %{{.*}} over "bq"
attn.graph @temperature(%q: float[B,Q,D], %k: float[B,T,D], %heat: float) -> (lse) {
  %s = attn.einsum "bqd,btd->bqt" %q, %k
  %z = attn.map "bqt" (%s * %heat)
  %p, %lse = attn.softmax "bqt" %z over "t"
  attn.return %lse
}

// -----

// CHECK-LABEL: @taken_gradient(
// CHECK-SAME: %d2_y: float) -> (y, d2_x: like %x, d2_d_x: like %d_x)
attn.graph @taken(%x: float, %d_x: float) -> (y) {
  %y = attn.map "" (%x * %d_x)
  attn.return %y
}

// -----

// A bias that is cut from a larger matrix is read from its table, at a shift that is a valid size.
// CHECK-LABEL: @cut_gradient(
// CHECK: attn.scatter "qt" %{{.*}} into [Q + T + U] at [t + U - q + Q]
attn.graph @cut(%q: float[Q,D], %k: float[T,D], %older: float[U], %table: float[Q+T+U]) -> (lse) {
  %s = attn.einsum "qd,td->qt" %q, %k
  %wide = attn.map "qt" (%table[t - q + Q]) sizes (q = Q, t = T + U)
  %bias = attn.slice "qt" %wide along "t" from U
  %z = attn.map "qt" (%s + %bias)
  %p, %lse = attn.softmax "qt" %z over "t"
  attn.return %lse
}
