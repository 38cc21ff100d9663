// RUN: attn-opt %s --split-input-file --attn-specialize=sizes=D=64 --attn-fuse --canonicalize --cse \
// RUN:   | FileCheck %s

// CHECK-LABEL: @made_once(
// CHECK: %[[DOT:.*]] = kernel.dot %{{.*}} over %d{{$}}
// CHECK-NEXT: %[[SCORE:.*]] = arith.mulf %[[DOT]]
// CHECK-NEXT: kernel.accumulate max %[[SCORE]]
attn.graph @made_once(%q: float[Q,D], %k: float[T,D]) -> (out) {
  %s = attn.einsum "qd,td->qt" %q, %k {virtual}
  %z = attn.map "qt" (%s * 0.3)
  %out = attn.reduce max "qt" %z over "t"
  attn.return %out
}

// -----

// CHECK-LABEL: @made_twice(
// CHECK: %[[DOT:.*]] = kernel.dot %{{.*}} ordered{{$}}
// CHECK-NEXT: %[[PRODUCT:.*]] = arith.mulf %[[DOT]]
// CHECK-NEXT: %[[SCORE:.*]] = arith.addf %[[PRODUCT]]
// CHECK-NEXT: kernel.accumulate max %[[SCORE]]
// CHECK: kernel.dot %{{.*}} ordered exchanged{{$}}
attn.graph @made_twice(%q: float[Q,D], %k: float[T,D]) -> (rows, columns) {
  %s = attn.einsum "qd,td->qt" %q, %k {virtual}
  %z = attn.map "qt" (%s * 0.3)
  %rows = attn.reduce max "qt" %z over "t"
  %columns = attn.reduce max "qt" %z over "q"
  attn.return %rows, %columns
}

// -----

// CHECK-LABEL: @hinted(
// CHECK: kernel.dot %{{.*}} ordered {precision = f16}
attn.graph @hinted(%q: bf16[Q,D], %k: f16[T,D], %bias: f32[T]) -> (out) {
  %s = attn.einsum "qd,td->qt" %q, %k {virtual, ordered = ["q", "k"]}
  %z = attn.map "qt" (%s + %bias[t])
  %out = attn.reduce max "qt" %z over "t"
  attn.return %out
}
