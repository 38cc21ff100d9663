// RUN: attn-opt %s --split-input-file --attn-specialize=sizes=D=64 --attn-fuse --canonicalize --cse --verify-diagnostics \
// RUN:   | FileCheck %s

// CHECK-LABEL: @checks_come_first(
// CHECK-NOT: kernel.store
// CHECK: kernel.check %{{.*}}an index into axis 0 of x is out of range in %picked
// CHECK: kernel.store
attn.graph @checks_come_first(%x: float[T], %at: i32[N]) -> (twice, picked) {
  %twice = attn.map "t" (%x * 2)
  %picked = attn.map "n" (%x[%at[n]])
  attn.return %twice, %picked
}

// -----

// CHECK-LABEL: @loaded_subscript_is_guarded(
// CHECK: kernel.load %arg0[%{{.*}}] if %
attn.graph @loaded_subscript_is_guarded(%x: float[T], %at: i32[N]) -> (out) {
  %o = attn.map "n" (%x[%at[n]])
  attn.return %o
}

// -----

// CHECK-LABEL: @proven_subscripts_have_no_guard(
// CHECK-NOT: {{kernel.check| if }}
// CHECK: return
attn.graph @proven_subscripts_have_no_guard(%pool: float[N,S], %x: float[N*S]) -> (out) {
  %o = attn.map "t" (%pool[t div S, t mod S] + %x[N*S - 1 - t]) sizes (t = N*S)
  attn.return %o
}

// -----

// CHECK-LABEL: @clamped_subscript_has_no_guard(
// CHECK-NOT: {{kernel.check| if }}
// CHECK: return
attn.graph @clamped_subscript_has_no_guard(%table: float[2*K+1], %offset: i32[N]) -> (out) {
  %entry = attn.map "n" (min(max(%offset, -K), K) + K)
  %o = attn.map "n" (%table[%entry[n]])
  attn.return %o
}

// -----

// CHECK-LABEL: @checks_need_no_scores(
// CHECK-NOT: {{memref.alloc.*\?x\?|kernel.dot}}
// CHECK: kernel.check
attn.graph @checks_need_no_scores(
    %q: float[Q,D], %k: float[T,D], %v: float[T,D], %at: i32[T])
    -> (out) {
  %s = attn.einsum "qd,td->qt" %q, %k
  %p = attn.softmax "qt" %s over "t"
  %w = attn.map "qt" (%p * %p)
  %picked = attn.map "td" (%v[%at[t], d])
  %o = attn.einsum "qt,td->qd" %w, %picked
  attn.return %o
}
