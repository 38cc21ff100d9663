// RUN: attn-opt %s --mlir-print-op-generic | FileCheck %s

// The types of results. Shapes are checked by declaring them.

// CHECK-LABEL: sym_name = "shapes"
attn.graph @shapes(%q: float[B,H,Q,D], %k: float[B,G,T,D])
    -> (s: float[B,H,Q,T], grouped: float[B,G,H/G,Q,D], lse: f32[B,H],
        tail: float[B,H,Q,T - 1], joined: float[B,H,Q,2*T + 1]) {
  %s = attn.einsum "b(gr)qd,bgtd->b(gr)qt" %q, %k
  %grouped = attn.rearrange "b(gr)qd->bgrqd" %q sizes (g = G)
  %p, %lse = attn.softmax "bhqt" %s over "qt"
  %tail = attn.slice "bhqt" %s along "t" from 1
  %padded = attn.pad "bhqt" %s along "t" before 2
  %joined = attn.concat "bhqt" %tail, %padded along "t"
  attn.return %s, %grouped, %lse, %tail, %joined
}

// CHECK-LABEL: sym_name = "widening"
// CHECK: "attn.rearrange"{{.*}} -> !attn.tensor<f32[T]>
// CHECK: "attn.slice"{{.*}} -> !attn.tensor<i64[T]>
// CHECK: "attn.concat"{{.*}} -> !attn.tensor<i1[T]>
// CHECK: "attn.scan"{{.*}} -> !attn.tensor<i64[T]>
// CHECK: "attn.einsum"{{.*}} -> !attn.tensor<f32>
attn.graph @widening(%x: bf16[T], %i: u8[T], %m: bool[T]) -> (out) {
  %a = attn.rearrange "t->t" %x
  %b = attn.slice "t" %i along "t"
  %c = attn.concat "t" %m along "t"
  %d = attn.scan sum "t" %m over "t"
  %e = attn.einsum "t,t->" %i, %m
  attn.return %e
}

// CHECK-LABEL: sym_name = "logic_is_select"
// CHECK-COUNT-2: "arith.select"
attn.graph @logic_is_select(%a: bool, %b: bool) -> (out) {
  %c = attn.map "" (%a and %b or %a)
  attn.return %c
}
