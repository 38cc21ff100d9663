// RUN: attn-run %s --random Q=9,T=13,D=4 --check 2>&1 | FileCheck %s

// Whether a bad index counts depends on the scores, so they must be stored. The kernel of %total
// finds that out while the kernel of %o is half built, and both have to be built again.
// CHECK: warning: %s is stored whole
// CHECK: out: {{.*}} ok
// CHECK: twice: {{.*}} ok
attn.graph @f(%q: float[Q,D], %k: float[T,D], %v: float[T,D], %gain: float[T], %at: i32[T])
    -> (out, twice) {
  %s = attn.einsum "qd,td->qt" %q, %k {virtual}
  %z = attn.map "qt" (%s * %gain[%at[t]])
  %m = attn.mask "qt" %z where (%s > 0)
  %total = attn.reduce sum "qt" %m over "t"
  %w = attn.map "qt" (%m + %total[q])
  %o = attn.einsum "qt,td->qd" %w, %v
  %twice = attn.map "qd" (2 * %o)
  attn.return %o, %twice
}
