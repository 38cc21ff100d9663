// RUN: attn-opt %s --attn-gradient=part=forward | FileCheck %s --check-prefixes=CHECK,FORWARD
// RUN: attn-opt %s --attn-gradient=part=backward | FileCheck %s

// The projection is saved, so only the scores are made twice.
// FORWARD: %q = attn.einsum {{.*}} {stored}
// CHECK: %s = attn.einsum {{.*}} {ordered = ["x", "k"], virtual}
// CHECK-NOT: ordered
attn.graph @f(%w: float[M,D], %x: float[B,Q,M], %k: float[B,T,D]) -> (out) {
  %q = attn.einsum "md,bqm->bqd" %w, %x
  %s = attn.einsum "bqd,btd->bqt" %q, %k
  %p = attn.softmax "bqt" %s over "t"
  %out = attn.einsum "bqt,btd->bqd" %p, %k
  attn.return %out
}
