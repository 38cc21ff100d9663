// RUN: attn-opt %s --split-input-file --attn-join-sums --attn-simplify -o %t
// RUN: FileCheck %s --input-file %t
// RUN: FileCheck %s --input-file %t --check-prefix APART

// APART: %across = attn.einsum "qt,qe->te" %p, %q

// CHECK: %[[VALUES:.*]] = attn.concat "ab" %v, %late along "b"
// CHECK: %[[ALL:.*]] = attn.einsum "qt,te->qe" %p, %[[VALUES]]
// CHECK: %first = attn.slice "ab" %[[ALL]] along "b" {{.*}}to E
// CHECK: %second = attn.slice "ab" %[[ALL]] along "b" from E
// CHECK: %twice = attn.map
attn.graph @f(%q: float[Q,D], %k: float[T,D], %v: float[T,E], %w: float[T,F]) -> (a, b, c) {
  %s = attn.einsum "qd,td->qt" %q, %k
  %p = attn.softmax "qt" %s over "t"
  %first = attn.einsum "qt,te->qe" %p, %v
  %twice = attn.map "qe" (2 * %first)
  %late = attn.map "tf" (tanh(%w))
  %second = attn.einsum "jf,ij->if" %late, %p
  %across = attn.einsum "qt,qe->te" %p, %q
  attn.return %twice, %second, %across
}

// -----

// Once the sums of %p are joined, those of %r need each other. Integers cannot join floats.
// CHECK-LABEL: @apart(
// CHECK: attn.concat
// CHECK-NOT: attn.concat
attn.graph @apart(%q: float[T,D], %v: float[T,D], %bytes: i8[T,D]) -> (a, b, c) {
  %s = attn.einsum "qd,td->qt" %q, %q
  %z = attn.map "qt" (-%s)
  %p = attn.softmax "qt" %s over "t"
  %r = attn.softmax "qt" %z over "t"
  %a1 = attn.einsum "qt,td->qd" %p, %v
  %b1 = attn.einsum "qt,td->qd" %r, %a1
  %b2 = attn.einsum "qt,td->qd" %r, %q
  %a2 = attn.einsum "qt,td->qd" %p, %b2
  %a3 = attn.einsum "qt,td->qd" %p, %bytes
  attn.return %b1, %a2, %a3
}
