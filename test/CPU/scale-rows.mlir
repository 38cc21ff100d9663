// RUN: attn-opt %s --attn-cpu-scale-rows | FileCheck %s

// The scale moves ahead of the product.
// CHECK-LABEL: @moderate
// CHECK: %[[ROW:.*]] = arith.mulf %arg0
// CHECK-NEXT: %[[SCORE:.*]] = tile.contract %[[ROW]], %arg1
// CHECK-NEXT: tile.reduce addf %[[SCORE]]
func.func @moderate(%a: f32, %b: f32, %n: index) {
  %scale = arith.constant 0.125 : f32
  kernel.sweep rows(%q < %n) columns(%t < %n) depth(%d < %n) {
    %zero = tile.init 0.0
    %total = tile.walk(%zero) {
    ^bb0(%before: f32):
      %s = tile.contract %a, %b over %d : f32, f32 -> f32
      %score = arith.mulf %s, %scale : f32
      %after = tile.reduce addf %score into %before
      tile.yield %after
    } merge {
    ^bb0(%own: f32, %other: f32):
      %both = arith.addf %own, %other : f32
      tile.yield %both
    }
  }
  return
}

// This one could make a row overflow.
// CHECK-LABEL: @large
// CHECK: tile.contract %arg0, %arg1
// CHECK-NEXT: arith.mulf
func.func @large(%a: f32, %b: f32, %n: index) {
  %scale = arith.constant 8.0 : f32
  kernel.sweep rows(%q < %n) columns(%t < %n) depth(%d < %n) {
    %zero = tile.init 0.0
    %total = tile.walk(%zero) {
    ^bb0(%before: f32):
      %s = tile.contract %a, %b over %d : f32, f32 -> f32
      %score = arith.mulf %s, %scale : f32
      %after = tile.reduce addf %score into %before
      tile.yield %after
    } merge {
    ^bb0(%own: f32, %other: f32):
      %both = arith.addf %own, %other : f32
      tile.yield %both
    }
  }
  return
}

// Another sweep makes this product too, perhaps with other rows.
// CHECK-LABEL: @ordered
// CHECK: %[[SCORE:.*]] = tile.contract %arg0, %arg1 {{.*}} {cpu.scale = 3.000000e-01 : f32}
// CHECK-NEXT: tile.reduce addf %[[SCORE]]
func.func @ordered(%a: f32, %b: f32, %n: index) {
  %scale = arith.constant 0.3 : f32
  kernel.sweep rows(%q < %n) columns(%t < %n) depth(%d < %n) {
    %zero = tile.init 0.0
    %total = tile.walk(%zero) {
    ^bb0(%before: f32):
      %s = tile.contract %a, %b over %d ordered : f32, f32 -> f32
      %score = arith.mulf %s, %scale : f32
      %after = tile.reduce addf %score into %before
      tile.yield %after
    } merge {
    ^bb0(%own: f32, %other: f32):
      %both = arith.addf %own, %other : f32
      tile.yield %both
    }
  }
  return
}
