// RUN: split-file %s %t
// DEFINE: %{explain} = attn-run --explain --check
// DEFINE: %{is_fused} = 2>&1 | FileCheck %s --implicit-check-not warning \
// DEFINE:   --implicit-check-not '{{stored: .*(Q|T|64),T]|values of .*[BQT]}}'
// RUN: %{explain} %t/no_heads --random Q=9,T=13,D=8,E=4 %{is_fused}
// RUN: %{explain} %t/heads_inside --random B=2,H=4,Q=9,T=13,D=8 %{is_fused}
// RUN: %{explain} %t/merged_heads --random B=2,H=4,Q=9,T=13 %{is_fused}
// RUN: %{explain} %t/transposed_keys --random B=2,H=4,Q=9,T=13,D=8,E=4 %{is_fused}
// RUN: %{explain} %t/transposed_scores --random B=2,H=4,Q=9,T=13,D=8,E=4 %{is_fused}
// RUN: %{explain} %t/constant_heads --random B=2,Q=9,T=13 %{is_fused}
// RUN: %{explain} %t/as_many_queries_as_features --random B=2,T=13 %{is_fused}
// RUN: %{explain} %t/bias_tensor --random B=2,H=4,Q=9,T=13,D=8,E=4 %{is_fused}
// RUN: %{explain} %t/heads_repeated_by_gather --random B=2,H=4,G=2,Q=9,T=13,D=8,E=4 %{is_fused}
// RUN: %{explain} %t/softmax_spelled_out --random B=2,H=4,Q=9,T=13,D=8,E=4 %{is_fused}
// RUN: %{explain} %t/sigmoid_of_transposed_keys --random B=2,H=4,Q=9,T=13,D=8,E=4 %{is_fused}
// RUN: %{explain} %t/mask_after_softmax --random B=2,H=4,Q=9,T=13,D=8,E=4 %{is_fused}
// RUN: %{explain} %t/joined_keys --random B=2,H=4,Q=9,T=13,U=5,D=8,E=4 %{is_fused}
// RUN: %{explain} %t/joined_scores --random B=2,H=4,Q=9,T=13,U=5,D=8,E=4 %{is_fused}
// RUN: %{explain} %t/no_softmax --random B=2,H=4,Q=9,T=13,D=8,E=4 %{is_fused}
// RUN: %{explain} %t/transposed_weights --random B=2,T=13,M=32 %{is_fused}
// RUN: %{explain} %t/difference_of_weights --random B=2,H=4,Q=9,T=13,D=8,E=4 %{is_fused}
// RUN: %{explain} %t/shared_transposed_keys --random B=2,H=4,Q=9,T=13,D=8 %{is_fused}

// However attention is written, no scores are stored and no length is compiled in.
// CHECK: against the reference {{.*}} ok

//--- no_heads
attn.graph @f(%q: float[Q,D], %k: float[T,D], %v: float[T,E]) -> (out) {
  %s = attn.einsum "qd,td->qt" %q, %k
  %p = attn.softmax "qt" %s over "t"
  %o = attn.einsum "qt,te->qe" %p, %v
  attn.return %o
}

//--- heads_inside
attn.graph @f(%q: float[B,Q,H,D], %k: float[B,T,H,D], %v: float[B,T,H,D]) -> (out) {
  %s = attn.einsum "bqhd,bthd->bhqt" %q, %k
  %p = attn.softmax "bhqt" %s over "t"
  %o = attn.einsum "bhqt,bthd->bqhd" %p, %v
  attn.return %o
}

//--- merged_heads
attn.graph @f(%q: float[B,Q,H*64], %k: float[B,T,H*64], %v: float[B,T,H*64]) -> (out) {
  %s = attn.einsum "bq(hd),bt(hd)->bhqt" %q, %k sizes (d = 64)
  %p = attn.softmax "bhqt" %s over "t"
  %o = attn.einsum "bhqt,bt(hd)->bq(hd)" %p, %v
  attn.return %o
}

//--- transposed_keys
attn.graph @f(%q: float[B,H,Q,D], %k: float[B,H,D,T], %v: float[B,H,T,E]) -> (out) {
  %s = attn.einsum "bhqd,bhdt->bhqt" %q, %k
  %p = attn.softmax "bhqt" %s over "t"
  %o = attn.einsum "bhqt,bhte->bhqe" %p, %v
  attn.return %o
}

//--- transposed_scores
attn.graph @f(%q: float[B,H,Q,D], %k: float[B,H,T,D], %v: float[B,H,T,E]) -> (out) {
  %s = attn.einsum "bhqd,bhtd->bhtq" %q, %k
  %p = attn.softmax "bhtq" %s over "t"
  %o = attn.einsum "bhtq,bhte->bhqe" %p, %v
  attn.return %o
}

//--- constant_heads
attn.graph @f(%q: float[B,8,Q,64], %k: float[B,8,T,64], %v: float[B,8,T,64]) -> (out) {
  %s = attn.einsum "bhqd,bhtd->bhqt" %q, %k
  %p = attn.softmax "bhqt" %s over "t"
  %o = attn.einsum "bhqt,bhte->bhqe" %p, %v
  attn.return %o
}

//--- as_many_queries_as_features
attn.graph @f(%q: float[B,8,64,64], %k: float[B,8,T,64], %v: float[B,8,T,64]) -> (out) {
  %s = attn.einsum "bhqd,bhtd->bhqt" %q, %k
  %p = attn.softmax "bhqt" %s over "t"
  %o = attn.einsum "bhqt,bhte->bhqe" %p, %v
  attn.return %o
}

//--- bias_tensor
attn.graph @f(%q: float[B,H,Q,D], %k: float[B,H,T,D],
              %v: float[B,H,T,E], %b: float[B|1,H|1,Q,T]) -> (out) {
  %s = attn.einsum "bhqd,bhtd->bhqt" %q, %k
  %z = attn.map "bhqt" (%s / sqrt(D) + %b)
  %p = attn.softmax "bhqt" %z over "t"
  %o = attn.einsum "bhqt,bhte->bhqe" %p, %v
  attn.return %o
}

//--- heads_repeated_by_gather
attn.graph @f(%q: float[B,H,Q,D], %k0: float[B,G,T,D], %v0: float[B,G,T,E]) -> (out) {
  %k = attn.map "bhtd" (%k0[b, h div (H div G), t, d]) sizes (h = H)
  %v = attn.map "bhtd" (%v0[b, h div (H div G), t, d]) sizes (h = H)
  %s = attn.einsum "bhqd,bhtd->bhqt" %q, %k
  %p = attn.softmax "bhqt" %s over "t"
  %o = attn.einsum "bhqt,bhte->bhqe" %p, %v
  attn.return %o
}

//--- softmax_spelled_out
attn.graph @f(%q: float[B,H,Q,D], %k: float[B,H,D,T], %v: float[B,H,E,T]) -> (out) {
  %s = attn.einsum "bhqd,bhdt->bhqt" %q, %k
  %m = attn.reduce max "bhqt" %s over "t"
  %e = attn.map "bhqt" (exp(%s - %m[b,h,q]))
  %l = attn.reduce sum "bhqt" %e over "t"
  %p = attn.map "bhqt" (%e / %l[b,h,q])
  %o = attn.einsum "bhqt,bhet->bhqe" %p, %v
  attn.return %o
}

//--- sigmoid_of_transposed_keys
attn.graph @f(%q: float[B,H,Q,D], %k: float[B,H,D,T], %v: float[B,H,T,E]) -> (out) {
  %s = attn.einsum "bhqd,bhdt->bhqt" %q, %k
  %p = attn.map "bhqt" (sigmoid(%s))
  %o = attn.einsum "bhqt,bhte->bhqe" %p, %v
  attn.return %o
}

//--- mask_after_softmax
attn.graph @f(%q: float[B,H,Q,D], %k: float[B,H,T,D], %v: float[B,H,T,E]) -> (out) {
  %s = attn.einsum "bhqd,bhtd->bhqt" %q, %k
  %p = attn.softmax "bhqt" %s over "t"
  %m = attn.mask "bhqt" %p where (t <= q)
  %o = attn.einsum "bhqt,bhte->bhqe" %m, %v
  attn.return %o
}

//--- joined_keys
attn.graph @f(%q: float[B,H,Q,D], %k: float[B,H,T,D], %v: float[B,H,T,E],
              %k2: float[B,H,U,D], %v2: float[B,H,U,E]) -> (out) {
  %kk = attn.concat "bhtd" %k, %k2 along "t"
  %vv = attn.concat "bhtd" %v, %v2 along "t"
  %s = attn.einsum "bhqd,bhtd->bhqt" %q, %kk
  %p = attn.softmax "bhqt" %s over "t"
  %o = attn.einsum "bhqt,bhte->bhqe" %p, %vv
  attn.return %o
}

//--- joined_scores
attn.graph @f(%q: float[B,H,Q,D], %k: float[B,H,T,D], %v: float[B,H,T,E],
              %k2: float[B,H,U,D], %v2: float[B,H,U,E]) -> (out) {
  %s = attn.einsum "bhqd,bhtd->bhqt" %q, %k
  %s2 = attn.einsum "bhqd,bhtd->bhqt" %q, %k2
  %c = attn.concat "bhqt" %s, %s2 along "t"
  %p = attn.softmax "bhqt" %c over "t"
  %vv = attn.concat "bhtd" %v, %v2 along "t"
  %o = attn.einsum "bhqt,bhte->bhqe" %p, %vv
  attn.return %o
}

//--- no_softmax
attn.graph @f(%q: float[B,H,Q,D], %k: float[B,H,T,D], %v: float[B,H,T,E]) -> (out) {
  %s = attn.einsum "bhqd,bhtd->bhqt" %q, %k
  %o = attn.einsum "bhqt,bhte->bhqe" %s, %v
  attn.return %o
}

//--- transposed_weights
attn.graph @f(%x: float[B,T,M], %wq: float[M,M], %wk: float[M,M],
              %wv: float[M,M], %wo: float[M,M]) -> (out) {
  %q0 = attn.einsum "btm,nm->btn" %x, %wq
  %q = attn.rearrange "bt(hd)->bhtd" %q0 sizes (d = 16)
  %k0 = attn.einsum "btm,nm->btn" %x, %wk
  %k = attn.rearrange "bt(hd)->bhtd" %k0 sizes (d = 16)
  %v0 = attn.einsum "btm,nm->btn" %x, %wv
  %v = attn.rearrange "bt(hd)->bhtd" %v0 sizes (d = 16)
  %s = attn.einsum "bhqd,bhtd->bhqt" %q, %k
  %p = attn.softmax "bhqt" %s over "t"
  %o = attn.einsum "bhqt,bhte->bhqe" %p, %v
  %c = attn.rearrange "bhtd->bt(hd)" %o
  %y = attn.einsum "btm,nm->btn" %c, %wo
  attn.return %y
}

//--- difference_of_weights
attn.graph @f(%q: float[B,H,Q,D], %k: float[B,H,T,D],
              %v: float[B,H,T,E], %q2: float[B,H,Q,D]) -> (out) {
  %s = attn.einsum "bhqd,bhtd->bhqt" %q, %k
  %p = attn.softmax "bhqt" %s over "t"
  %s2 = attn.einsum "bhqd,bhtd->bhqt" %q2, %k
  %p2 = attn.softmax "bhqt" %s2 over "t"
  %w = attn.map "bhqt" (%p - 0.5 * %p2)
  %o = attn.einsum "bhqt,bhte->bhqe" %w, %v
  attn.return %o
}

//--- shared_transposed_keys
attn.graph @f(%q: float[B,H,Q,D], %k: float[H,D,T], %v: float[H,T,D]) -> (out) {
  %s = attn.einsum "bhqd,hdt->bhqt" %q, %k
  %p = attn.softmax "bhqt" %s over "t"
  %o = attn.einsum "bhqt,htd->bhqd" %p, %v
  attn.return %o
}
