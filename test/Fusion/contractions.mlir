// RUN: attn-opt %s --split-input-file --attn-specialize=sizes=D=64 --attn-fuse --canonicalize --cse --verify-diagnostics \
// RUN:   | FileCheck %s

// CHECK-LABEL: @grouped_heads_are_rows(
// CHECK: kernel.sweep batch(%g < %{{[^,]*}}) rows(%r < %{{.*}}, %q < %{{.*}}) columns(%t
attn.graph @grouped_heads_are_rows(%q: float[H,Q,D], %k: float[G,T,D]) -> (out) {
  %s = attn.einsum "(gr)qd,gtd->(gr)qt" %q, %k
  %p = attn.softmax "hqt" %s over "t"
  %o = attn.einsum "(gr)qt,gtd->(gr)qd" %p, %k
  attn.return %o
}

// -----

// CHECK-LABEL: @projection_with_bias_is_a_storing_sweep(
// CHECK: %[[DOT:.*]] = kernel.dot
// CHECK: %[[SUM:.*]] = arith.addf %[[DOT]]
// CHECK: kernel.store %[[SUM]]
// CHECK-NOT: {{kernel.sweep|kernel.loop}}
attn.graph @projection_with_bias_is_a_storing_sweep(
    %x: float[T,M], %w: float[M,D], %bias: float[D])
    -> (out) {
  %y = attn.einsum "tm,md->td" %x, %w
  %o = attn.map "td" (%y + %bias[d])
  attn.return %o
}

// -----

// CHECK-LABEL: @total_is_shared(
// CHECK: %[[WEIGHTED:.*]], %{{.*}}, %[[TOTAL:.*]] = kernel.accumulate sum
// CHECK: arith.divf %[[WEIGHTED]], %[[TOTAL]]
// CHECK-NOT: {{kernel.sweep|kernel.loop}}
attn.graph @total_is_shared(%q: float[Q,D], %k: float[T,D], %v: float[T,D]) -> (out) {
  %s = attn.einsum "qd,td->qt" %q, %k
  %w = attn.map "qt" (relu(%s))
  %sum = attn.reduce sum "qt" %w over "t"
  %o = attn.einsum "qt,td->qd" %w, %v
  %mean = attn.map "qd" (%o / %sum[q])
  attn.return %mean
}

// -----

// CHECK-LABEL: @two_products_share_a_sweep(
// CHECK: kernel.sweep
// CHECK-COUNT-2: kernel.dot
// CHECK-NOT: {{kernel.sweep|kernel.loop}}
attn.graph @two_products_share_a_sweep(%q: float[Q,D], %k: float[T,D], %v: float[T,D]) -> (out) {
  %s = attn.einsum "qd,td->qt" %q, %k
  %s2 = attn.einsum "qd,td->qt" %q, %v
  %z = attn.map "qt" (%s + %s2)
  %p = attn.softmax "qt" %z over "t"
  %o = attn.einsum "qt,td->qd" %p, %v
  attn.return %o
}

// -----

// CHECK-LABEL: @masked_values_leave_out_columns(
// CHECK-NOT: memref.alloc
// CHECK: kernel.accumulate sum %{{.*}} if %{{.*}} values
attn.graph @masked_values_leave_out_columns(
    %q: float[Q,D], %k: float[T,D], %v: float[T,D], %length: i32)
    -> (out) {
  %s = attn.einsum "qd,td->qt" %q, %k
  %some = attn.mask "td" %v where (t < %length)
  %o = attn.einsum "qt,td->qd" %s, %some
  attn.return %o
}

// -----

// CHECK-LABEL: @table_of_products_is_stored(
// CHECK: kernel.dot
// CHECK: kernel.sweep
// CHECK-NOT: kernel.dot
attn.graph @table_of_products_is_stored(
    %q: float[H,Q,D], %vectors: float[N,D], %bucket: i32[Q,T])
    -> (out) {
  %table = attn.einsum "hqd,nd->hqn" %q, %vectors
  %s = attn.map "hqt" (%table[h, q, %bucket[q, t]])
  %o = attn.reduce max "hqt" %s over "t"
  attn.return %o
}

// -----

// CHECK-LABEL: @costly_operand_is_computed_once(
// CHECK: kernel.loop
// CHECK: math.sin
// CHECK: kernel.sweep
// CHECK-NOT: math.sin
attn.graph @costly_operand_is_computed_once(
    %q: float[Q,D], %k: float[T,D], %v: float[T,D])
    -> (out) {
  %turned = attn.map "td" (%k * sin(t))
  %s = attn.einsum "qd,td->qt" %q, %turned
  %p = attn.softmax "qt" %s over "t"
  %o = attn.einsum "qt,td->qd" %p, %v
  attn.return %o
}

// -----

// The third term makes the stream worth storing.
// CHECK-LABEL: @residual_stream(
// CHECK: kernel.loop
// CHECK-COUNT-3: kernel.load %arg
// CHECK: kernel.store %{{.*}}, %[[STREAM:[a-z_0-9]+]][
// CHECK: kernel.sweep
// CHECK: kernel.load %[[STREAM]][
attn.graph @residual_stream(%x: float[T,M], %a: float[T,M], %b: float[T,M]) -> (out) {
  %y = attn.map "tm" (%x + %a)
  %z = attn.map "tm" (%y + %b)
  %energy = attn.reduce sum "tm" %z over "m"
  %out = attn.map "tm" (%z / %energy[t])
  attn.return %out
}
