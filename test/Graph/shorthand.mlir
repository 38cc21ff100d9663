// RUN: attn-opt %s --verify-roundtrip | FileCheck %s

// What the parser spells out.

// CHECK-LABEL: @implicit_result
// CHECK: "ik,jk->ij"
attn.graph @implicit_result(%a: float[I,K], %b: float[J,K]) -> (out) {
  %c = attn.einsum "ik, jk" %a, %b
  attn.return %c
}

// CHECK-LABEL: @einsum_broadcasts
// CHECK: "abcd,()cd->abc"
attn.graph @einsum_broadcasts(%a: float[B,H,T,D], %b: float[1,T,D]) -> (out) {
  %c = attn.einsum "...d,...d->..." %a, %b
  attn.return %c
}

// CHECK-LABEL: @subscripts_broadcast
// CHECK: "abt" (%x + %bias[0, t] * %gain[t])
attn.graph @subscripts_broadcast(%x: float[B,H,T], %bias: f32[1,T], %gain: f32[T]) -> (out) {
  %y = attn.map "...t" (%x + %bias[..., t] * %gain)
  attn.return %y
}

// CHECK-LABEL: @merged_ellipsis
// CHECK: "abd->(ab)d"
attn.graph @merged_ellipsis(%x: float[B,T,D]) -> (out) {
  %y = attn.rearrange "...d->(...)d" %x
  attn.return %y
}

// CHECK-LABEL: @derived_sizes
// CHECK-SAME: %flags: i1[ceildiv(T, 64)]
// CHECK: after 64*ceildiv(T, 64) - T
attn.graph @derived_sizes(%x: float[T], %flags: bool[C]) -> (out: float[Padded])
    sizes (C = ceildiv(T, 64), Padded = 64 * C) {
  %y = attn.pad "t" %x along "t" after Padded - T
  attn.return %y
}

// CHECK-LABEL: @literals
// CHECK: (1e-08 + 1e+30 + 1000.0 + 0.5 + 2.0 + 255.0)
attn.graph @literals() -> (out) {
  %y = attn.map "" (1e-8 + 1e30+1E+3 + 5.0e-1 + 2. + 0xff)
  attn.return %y
}

// CHECK-LABEL: @narrow_integers_saturate
// CHECK: (min(max(i64(%x), 0), 255))
attn.graph @narrow_integers_saturate(%x: f32) -> (out) {
  %y = attn.map "" (u8(%x))
  attn.return %y
}

// CHECK-LABEL: @f64_spreads_inward
// CHECK: f64(%t) * pow(0.1, f64(%n) / 3.0)
attn.graph @f64_spreads_inward(%t: i32, %n: i32) -> (out) {
  %y = attn.map "" (f64(%t) * pow(0.1, %n / 3))
  attn.return %y
}

// CHECK-LABEL: @index_hides_size
// CHECK: (t + size(t))
attn.graph @index_hides_size(%x: f32[t]) -> (out) {
  %y = attn.map "t" (t+size(t)) sizes (t = t)
  attn.return %y
}
