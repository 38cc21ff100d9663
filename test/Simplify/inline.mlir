// RUN: attn-opt %s --split-input-file --attn-inline --verify-diagnostics | FileCheck %s

// CHECK-NOT: @halve
// CHECK-LABEL: @substitutes_sizes
// CHECK-NEXT: %y = attn.map "n" (%x[2 * n] / size(T/2)) sizes (n = T/2)
attn.graph @halve(%pairs: float[2*N]) -> (out) {
  %out = attn.map "n" (%pairs[2 * n] / N) sizes (n = N)
  attn.return %out
}
attn.graph @substitutes_sizes(%x: float[T]) -> (out) {
  %y = attn.call @halve(%x)
  attn.return %y
}

// -----

// CHECK-LABEL: @substitutes_at_once
// CHECK-NEXT: (%x * B - A)
attn.graph @inner(%x: float[A,B]) -> (out) {
  %out = attn.map "ab" (%x * A - B)
  attn.return %out
}
attn.graph @substitutes_at_once(%x: float[B,A]) -> (out) {
  %y = attn.call @inner(%x)
  attn.return %y
}

// -----

attn.graph @total(%x: float[...,D]) -> (out) {
  %out = attn.reduce sum "...d" %x over "d"
  attn.return %out
}
// CHECK-LABEL: @merges_leading_axes
attn.graph @merges_leading_axes(%two: float[B,T,D], %one: float[T,D], %none: float[D])
    -> (a, b, c) {
  // CHECK-NEXT: %two.merged = attn.rearrange "abc->(ab)c" %two
  // CHECK-NEXT: %total.out = attn.reduce
  // CHECK-NEXT: %a = attn.rearrange "(ab)->ab" %total.out sizes (a = B, b = T)
  %a = attn.call @total(%two)
  // CHECK-NEXT: %b = attn.reduce sum "ad" %one
  %b = attn.call @total(%one)
  // CHECK-NEXT: attn.rearrange "a->()a" %none
  // CHECK-NEXT: attn.reduce
  // CHECK-NEXT: %c = attn.rearrange "()->"
  %c = attn.call @total(%none)
  attn.return %a, %b, %c
}

// -----

attn.graph @add(%a: float[...,D], %b: float[...|1,D|1]) -> (out) {
  %out = attn.map "...d" (%a + %b)
  attn.return %out
}
// CHECK-LABEL: @broadcasts_arguments
// CHECK: %bias.broadcast = attn.map "abc" (%bias[b, 0]) sizes (a = B, c = D)
attn.graph @broadcasts_arguments(%x: float[B,T,D], %bias: float[T,1]) -> (out) {
  %y = attn.call @add(%x, %bias)
  attn.return %y
}

// -----

attn.graph @inner(%x: f32) -> (out) {
  %square = attn.map "" (%x * %x)
  %out = attn.map "" (%square + 1)
  attn.return %out
}
attn.graph @outer(%x: f32) -> (out, same) {
  %out = attn.call @inner(%x)
  attn.return %out, %x
}
// CHECK-LABEL: @nests
// CHECK-NEXT: %inner.square = attn.map "" (%input * %input)
// CHECK-NEXT: %y = attn.map
// CHECK-NEXT: attn.return %y, %input
attn.graph @nests(%input: float) -> (a, b) {
  %y, %z = attn.call @outer(%input)
  attn.return %y, %z
}

// -----

attn.graph @append(%cache: float[N], %x: float[T], %at: i32) -> (out) {
  %out = attn.update "t" %cache[%at + t] = %x
  attn.return %out
}
// CHECK-LABEL: @updates_the_callers_input
// CHECK: %new = attn.update "t" %keys[%at + t] = %k
attn.graph @updates_the_callers_input(%keys: f16[S], %k: float[1], %at: i64) -> (out) {
  %new = attn.call @append(%keys, %k, %at)
  attn.return %new
}

// -----

// call (C4)
attn.graph @tail(%x: float[T]) -> (out) {
  // expected-error @below {{a size must be whole and not negative, but this one is -1}}
  %tail = attn.slice "t" %x along "t" from 4
  %out = attn.reduce sum "t" %tail over "t"
  attn.return %out
}
attn.graph @too_short(%x: float[3]) -> (out) {
  %y = attn.call @tail(%x)
  attn.return %y
}
