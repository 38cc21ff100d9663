// RUN: attn-opt %s --split-input-file --attn-specialize=sizes=D=8 --attn-fuse=block-rows=4 --canonicalize --cse \
// RUN:   | FileCheck %s

// The scan's input and its result are blocks, and all three kernels share a loop.
// CHECK-LABEL: @scan(
// CHECK: scf.for
// CHECK: kernel.sweep columns(%q < %[[ROWS:[0-9]+]])
// CHECK: kernel.loop batch(%q < %[[ROWS]])
// CHECK: kernel.sweep rows(%q < %[[ROWS]])
// CHECK-NOT: {{kernel.sweep|kernel.loop}}
attn.graph @scan(%q: float[Q,D], %k: float[T,D], %v: float[T,D]) -> (out) {
  %s = attn.einsum "qd,td->qt" %q, %k
  %run = attn.scan sum "qt" %s over "t"
  %o = attn.einsum "qt,td->qd" %run, %v
  attn.return %o
}

// -----

// A sum over the rows is found for each block, and merged into the result.
// CHECK-LABEL: @sum_over_rows(
// CHECK: scf.for
// CHECK: kernel.accumulate sum %{{.*}} if %{{.*}} values
// CHECK-NEXT: kernel.store %{{.*}}, %[[PART:alloc.*]][
// CHECK: kernel.loop
// CHECK: kernel.load %[[PART]]
// CHECK: kernel.load %arg2[{{.*}}] if
// CHECK: kernel.store %{{.*}}, %arg2
attn.graph @sum_over_rows(%q: float[Q,D], %k: float[T,D]) -> (out) {
  %s = attn.einsum "qd,td->qt" %q, %k {virtual}
  %run = attn.scan sum "qt" %s over "t"
  %o = attn.einsum "qt,qd->td" %run, %q
  attn.return %o
}

// -----

// The second reader needs all of the first, so its loop makes the blocks again.
// CHECK-LABEL: @two_loops(
// CHECK: scf.for
// CHECK: kernel.dot
// CHECK: kernel.scan
// CHECK: scf.for
// CHECK: kernel.dot
// CHECK: kernel.scan
attn.graph @two_loops(%q: float[Q,D], %k: float[T,D]) -> (out) {
  %s = attn.einsum "qd,td->qt" %q, %k
  %run = attn.scan sum "qt" %s over "t"
  %p = attn.softmax "qt" %run over "q"
  %o = attn.einsum "qt,td->qd" %p, %k
  attn.return %o
}

// -----

// A check in the loop comes after the first blocks of the result, which therefore wait in the workspace.
// CHECK-LABEL: @staged(
// CHECK: scf.for
// CHECK: kernel.check
// CHECK: kernel.store %{{.*}}, %[[STAGED:alloc[_0-9]*]][%{{.*}}, %d{{.*}}]
// CHECK: kernel.loop
// CHECK-NEXT: kernel.load %[[STAGED]]
// CHECK-NEXT: kernel.store %{{.*}}, %arg3
attn.graph @staged(%q: float[Q,D], %k: float[T,D], %table: float[N]) -> (out) {
  %s = attn.einsum "qd,td->qt" %q, %k
  %z = attn.map "qt" (%table[i64(%s)])
  %p = attn.softmax "qt" %z over "t"
  %o = attn.einsum "qt,td->qd" %p, %k
  attn.return %o
}
