// RUN: attn-opt %s --split-input-file --attn-specialize=sizes=D=64 --attn-fuse --canonicalize --cse --verify-diagnostics \
// RUN:   | FileCheck %s

// CHECK-LABEL: @attention_is_one_sweep(
// CHECK-NOT: memref.alloc
// CHECK: kernel.sweep
// CHECK: %[[S:.*]] = kernel.dot
// CHECK: kernel.accumulate softmax %[[S]] values
// CHECK-NOT: {{kernel.sweep|kernel.loop}}
attn.graph @attention_is_one_sweep(%q: float[Q,D], %k: float[T,D], %v: float[T,D]) -> (out) {
  %s = attn.einsum "qd,td->qt" %q, %k
  %p = attn.softmax "qt" %s over "t"
  %o = attn.einsum "qt,td->qd" %p, %v
  attn.return %o
}

// -----

// CHECK-LABEL: @mask_is_the_predicate(
// CHECK: %[[KEEP:.*]] = arith.cmpi sle
// CHECK: kernel.accumulate softmax %{{.*}} if %[[KEEP]] values
attn.graph @mask_is_the_predicate(%q: float[Q,D], %k: float[T,D], %v: float[T,D]) -> (out) {
  %s = attn.einsum "qd,td->qt" %q, %k
  %m = attn.mask "qt" %s where (t <= q)
  %p = attn.softmax "qt" %m over "t"
  %o = attn.einsum "qt,td->qd" %p, %v
  attn.return %o
}

// -----

// CHECK-LABEL: @gain_is_a_factor(
// CHECK: kernel.accumulate softmax %{{.*}} times
// CHECK-NOT: {{kernel.sweep|kernel.loop}}
attn.graph @gain_is_a_factor(
    %q: float[Q,D], %k: float[T,D], %v: float[T,D], %gain: float[T])
    -> (out) {
  %s = attn.einsum "qd,td->qt" %q, %k
  %p = attn.softmax "qt" %s over "t"
  %w = attn.map "qt" (%p * %gain[t])
  %o = attn.einsum "qt,td->qd" %w, %v
  attn.return %o
}

// -----

// CHECK-LABEL: @other_uses_take_statistics_first(
// CHECK: kernel.accumulate softmax %{{[0-9]+$}}
// CHECK: kernel.dot
// CHECK: kernel.accumulate sum
// CHECK-NOT: {{kernel.sweep|kernel.loop}}
attn.graph @other_uses_take_statistics_first(
    %q: float[Q,D], %k: float[T,D], %v: float[T,D])
    -> (out) {
  %s = attn.einsum "qd,td->qt" %q, %k
  %p = attn.softmax "qt" %s over "t"
  %w = attn.map "qt" (%p * %p)
  %o = attn.einsum "qt,td->qd" %w, %v
  attn.return %o
}

// -----

// CHECK-LABEL: @lse_comes_with_the_sum(
// CHECK: kernel.sweep
// CHECK: math.log
// CHECK-NOT: {{kernel.sweep|kernel.loop}}
attn.graph @lse_comes_with_the_sum(%q: float[Q,D], %k: float[T,D], %v: float[T,D]) -> (out, lse) {
  %s = attn.einsum "qd,td->qt" %q, %k
  %p, %lse = attn.softmax "qt" %s over "t"
  %o = attn.einsum "qt,td->qd" %p, %v
  attn.return %o, %lse
}

// -----

// CHECK-LABEL: @returned_weights_reuse_scores_and_statistics(
// CHECK: kernel.dot
// CHECK-NOT: kernel.dot
// CHECK: kernel.accumulate softmax %{{.*}} values
// CHECK-NOT: {{kernel.dot|kernel.accumulate}}
attn.graph @returned_weights_reuse_scores_and_statistics(
    %q: float[Q,D], %k: float[T,D], %v: float[T,D])
    -> (weights, out) {
  %s = attn.einsum "qd,td->qt" %q, %k
  %p = attn.softmax "qt" %s over "t"
  %o = attn.einsum "qt,td->qd" %p, %v
  attn.return %p, %o
}

// -----

// CHECK-LABEL: @joint_softmax_sweeps_each_part_once(
// CHECK-COUNT-2: kernel.accumulate softmax %{{.*}} values
// CHECK-NOT: kernel.sweep
// CHECK: kernel.loop
attn.graph @joint_softmax_sweeps_each_part_once(
    %q: float[Q,D], %k: float[T,D], %v: float[T,D], %k2: float[U,D])
    -> (out) {
  %s = attn.einsum "qd,td->qt" %q, %k
  %s2 = attn.einsum "qd,ud->qu" %q, %k2
  %p, %p2 = attn.softmax "qt" %s over "t", "qu" %s2 over "u"
  %o = attn.einsum "qt,td->qd" %p, %v
  %o2 = attn.einsum "qu,ud->qd" %p2, %k2
  %both = attn.map "qd" (%o + %o2)
  attn.return %both
}

// -----

// CHECK-LABEL: @added_minus_infinity_is_the_predicate(
// CHECK: %[[KEEP:.*]] = arith.cmpi sle
// CHECK: kernel.accumulate softmax %{{.*}} if %[[KEEP]] values
attn.graph @added_minus_infinity_is_the_predicate(%q: float[Q,D], %k: float[T,D], %v: float[T,D]) -> (out) {
  %s = attn.einsum "qd,td->qt" %q, %k
  %m = attn.map "qt" ((%s + (if t <= q then 0 else -inf)) / sqrt(D))
  %p = attn.softmax "qt" %m over "t"
  %o = attn.einsum "qt,td->qd" %p, %v
  attn.return %o
}

// -----

// CHECK-LABEL: @fills_join_and_come_outermost(
// CHECK-DAG: %[[FILL:.*]] = arith.constant -1.250000e+08
// CHECK-DAG: %[[BOTH:.*]] = arith.andi
// CHECK: %[[TERM:.*]] = arith.select %[[BOTH]], %{{.*}}, %[[FILL]]
// CHECK: kernel.accumulate softmax %[[TERM]] values
attn.graph @fills_join_and_come_outermost(%q: float[Q,D], %k: float[T,D], %v: float[T,D], %real: i1[T]) -> (out) {
  %s = attn.einsum "qd,td->qt" %q, %k
  %a = attn.mask "qt" %s where (t <= q) fill -1e9
  %b = attn.mask "qt" %a where (%real[t]) fill -1e9
  %m = attn.map "qt" (%b / sqrt(D))
  %p = attn.softmax "qt" %m over "t"
  %o = attn.einsum "qt,td->qd" %p, %v
  attn.return %o
}

// -----

// CHECK-LABEL: @zero_fill_is_the_predicate_of_a_sum(
// CHECK: %[[KEEP:.*]] = arith.cmpi sle
// CHECK: kernel.accumulate sum %{{.*}} if %[[KEEP]] values
attn.graph @zero_fill_is_the_predicate_of_a_sum(%q: float[Q,D], %k: float[T,D], %v: float[T,D]) -> (out) {
  %s = attn.einsum "qd,td->qt" %q, %k
  %m = attn.mask "qt" %s where (t <= q) fill 0.0
  %o = attn.einsum "qt,td->qd" %m, %v
  attn.return %o
}

// -----

// CHECK-LABEL: @repeated_heads_are_rows(
// CHECK: kernel.sweep batch(%{{[a-z_0-9]+}} < %{{[a-z_0-9]+}}) rows(%{{[a-z_0-9]+}} < %{{[a-z_0-9]+}}, %q
attn.graph @repeated_heads_are_rows(%q: float[H,Q,D], %k: float[G,T,D], %v: float[G,T,D]) -> (out) {
  %keys = attn.einsum "gtd->(gr)td" %k sizes (r = H/G)
  %values = attn.einsum "gtd->(gr)td" %v sizes (r = H/G)
  %s = attn.einsum "hqd,htd->hqt" %q, %keys
  %p = attn.softmax "hqt" %s over "t"
  %o = attn.einsum "hqt,htd->hqd" %p, %values
  attn.return %o
}
