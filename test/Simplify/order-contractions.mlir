// RUN: attn-opt %s --attn-order-contractions | FileCheck %s

// CHECK-LABEL: @linear_in_length
// CHECK-NEXT: %o.part = attn.einsum "bhtd,bhte->bhde" %k, %v
// CHECK-NEXT: %o = attn.einsum "bhqd,bhde->bhqe" %q, %o.part
attn.graph @linear_in_length(%q: float[B,H,Q,D], %k: float[B,H,T,D], %v: float[B,H,T,E]) -> (out) {
  %o = attn.einsum "bhqd,bhtd,bhte->bhqe" %q, %k, %v
  attn.return %o
}

// CHECK-LABEL: @uses_constant_sizes
// CHECK-NEXT: "qd,td->qt" %q, %k
attn.graph @uses_constant_sizes(%q: float[1,D], %k: float[T,D], %v: float[T,E]) -> (out) {
  %o = attn.einsum "qd,td,te->qe" %q, %k, %v
  attn.return %o
}

// CHECK-LABEL: @keeps_groups
// CHECK: "(gr)qd,gde->(gr)qe"
attn.graph @keeps_groups(%q: float[H,Q,D], %k: float[G,T,D], %v: float[G,T,E]) -> (out) {
  %o = attn.einsum "(gr)qd,gtd,gte->(gr)qe" %q, %k, %v
  attn.return %o
}

// CHECK-LABEL: @sums_exclusions_early
// CHECK: "qt,td->qd" %m, %b
attn.graph @sums_exclusions_early(%a: float[2,64], %b: float[64,64], %c: float[64,64]) -> (out) {
  %m = attn.mask "qt" %a where (t < q)
  %o = attn.einsum "qt,td,de->qe" %m, %b, %c
  attn.return %o
}

// A last step that summed nothing would leave the result excluded.
// CHECK-LABEL: @ends_with_a_sum
// CHECK: "t,t->" %b, %b
// CHECK: %o = attn.einsum "qt->q"
attn.graph @ends_with_a_sum(%a: float[Q], %b: float[T]) -> (out) {
  %m = attn.mask "q" %a where (q > 0)
  %o = attn.einsum "q,t,t->q" %m, %b, %b
  attn.return %o
}

// CHECK-LABEL: @sums_private_labels_first
// CHECK-NEXT: %o.part = attn.einsum "htd->hd" %k
// CHECK-NEXT: %o = attn.einsum "hqd,hd->hq" %q, %o.part
attn.graph @sums_private_labels_first(%q: float[H,Q,D], %k: float[H,T,D]) -> (out) {
  %o = attn.einsum "hqd,htd->hq" %q, %k
  attn.return %o
}

// A key that no query sees must still hide a NaN in its value.
// CHECK-LABEL: @excludes_empty_sums
// CHECK: %[[SUMS:.*]] = attn.einsum "qt->t" %m
// CHECK: %[[KEPT:.*]] = attn.map "ab" (if {{.*}} then %v else 0.0)
// CHECK: %o = attn.einsum "t,te->e" %[[SUMS]], %[[KEPT]]
attn.graph @excludes_empty_sums(%p: float[Q,T], %v: float[T,E]) -> (out) {
  %m = attn.mask "qt" %p where (t <= q)
  %o = attn.einsum "qt,te->e" %m, %v
  attn.return %o
}

// A softmax's total says which rows have no key, so the scores are made once.
// CHECK-LABEL: @gated_attention
// CHECK: attn.map "a" (%p.total <> 0.0)
attn.graph @gated_attention(%s: float[Q,T], %v: float[T,E], %gate: float[Q,E]) -> (out) {
  %p = attn.softmax "qt" %s over "t"
  %o = attn.einsum "qt,te,qe->qe" %p, %v, %gate
  attn.return %o
}

// CHECK-LABEL: @many_operands
// CHECK-COUNT-9: attn.einsum "{{[a-z]*,[a-z]*}}->{{[a-z]}}"
attn.graph @many_operands(%m: float[N,N], %v: float[N]) -> (out) {
  %o = attn.einsum "ab,bc,cd,de,ef,fg,gh,hi,ij,j->a" %m, %m, %m, %m, %m, %m, %m, %m, %m, %v
  attn.return %o
}
