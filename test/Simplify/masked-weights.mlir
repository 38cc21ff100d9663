// RUN: attn-opt %s --attn-expand-masked-weights | FileCheck %s
// A derived graph is expanded again when it is parsed, and must not grow.
// RUN: attn-opt %s --attn-expand-masked-weights --attn-expand-masked-weights | FileCheck %s

// CHECK-LABEL: @product
// CHECK-NEXT: attn.softmax
// CHECK-NEXT: %w = attn.map "qt" (-(%p * %g) / 2.0){{$}}
// CHECK-NEXT: attn.return %w
attn.graph @product(%s: float[Q,T], %g: float[Q,T]) -> (out) {
  %p = attn.softmax "qt" %s over "t"
  %w = attn.map "qt" (-(%p * %g) / 2)
  attn.return %w
}

// CHECK-LABEL: @other_use
// CHECK: %w = attn.map "qt" (1.0 + (if present(%p) then %p * %g else 0.0)){{$}}
// CHECK-NEXT: attn.return %w
attn.graph @other_use(%s: float[Q,T], %g: float[Q,T]) -> (out) {
  %p = attn.softmax "qt" %s over "t"
  %w = attn.map "qt" (1 + %p * %g)
  attn.return %w
}

// CHECK-LABEL: @sum
// CHECK: %w = attn.map "qt" ((if present(%p) then %p else 0.0) + (if present(%r) then %r else 0.0))
// CHECK-NEXT: [[SUM:%.*]] = attn.mask "qt" %w where (present(%p) or present(%r))
// CHECK-NEXT: attn.return [[SUM]]
attn.graph @sum(%s: float[Q,T], %z: float[Q,T]) -> (out) {
  %p = attn.softmax "qt" %s over "t"
  %r = attn.softmax "qt" %z over "t"
  %w = attn.map "qt" (%p + %r)
  attn.return %w
}

// CHECK-LABEL: @maximum
// CHECK: %p.plain = attn.map "ab" (if present(%p) then %p else 0.0)
// CHECK-NEXT: attn.reduce max "qt" %p.plain
// CHECK-NEXT: attn.reduce sum "qt" %p over
attn.graph @maximum(%s: float[Q,T]) -> (top, total) {
  %p = attn.softmax "qt" %s over "t"
  %top = attn.reduce max "qt" %p over "t"
  %total = attn.reduce sum "qt" %p over "t"
  attn.return %top, %total
}
