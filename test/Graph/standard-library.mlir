// RUN: attn-opt %stdlib/heads.mlir --verify-roundtrip
// RUN: attn-opt %stdlib/masks.mlir --verify-roundtrip
// RUN: attn-opt %stdlib/norm.mlir --verify-roundtrip
// RUN: attn-opt %stdlib/rotary.mlir --verify-roundtrip
// RUN: attn-opt %s --attn-inline | FileCheck %s

// A graph may have the name of one that it imports and calls.

attn.import "masks"

// CHECK: attn.mask "aqt" %s where (t <= q + T - Q)
attn.graph @causal(%s: float[H,Q,T]) -> (out) {
  %m = attn.call @causal(%s)
  attn.return %m
}
