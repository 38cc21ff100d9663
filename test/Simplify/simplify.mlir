// RUN: attn-opt %s --attn-simplify | FileCheck %s

// CHECK-LABEL: @drops_dead_chains
// CHECK-NEXT: attn.return
attn.graph @drops_dead_chains(%x: float[T]) -> (out) {
  %a = attn.map "t" (%x + 1)
  %b = attn.map "t" (%a + 1)
  %c = attn.scan sum "t" %b over "t"
  attn.return %x
}

// CHECK-LABEL: @keeps_what_expressions_read
// CHECK-NEXT: %top = attn.reduce
attn.graph @keeps_what_expressions_read(%x: float[T]) -> (out) {
  %top = attn.reduce max "t" %x over "t"
  %y = attn.mask "t" %x where (%x < %top)
  attn.return %y
}

// CHECK-LABEL: @merges_repeats
// CHECK: attn.return %b, %b
attn.graph @merges_repeats(%x: float[T]) -> (first, second) {
  %a = attn.map "t" (exp(%x))
  %b = attn.mask "t" %a where (t > 1)
  %c = attn.map "t" (exp(%x))
  %d = attn.mask "t" %c where (t > 1)
  attn.return %b, %d
}

// CHECK-LABEL: @tells_captured_tensors_apart
// CHECK: attn.return %a, %b
attn.graph @tells_captured_tensors_apart(%x: float[T], %y: float[T]) -> (first, second) {
  %a = attn.map "t" (exp(%x))
  %b = attn.map "t" (exp(%y))
  attn.return %a, %b
}

// Upstream would fold these to -1 and to 0, which reads nothing.
// CHECK-LABEL: @does_not_fold
// CHECK: (-1 mod 4 + %i * 0)
attn.graph @does_not_fold(%i: i32[T]) -> (out) {
  %a = attn.map "t" (-1 mod 4 + %i * 0)
  attn.return %a
}
