// RUN: attn-opt %s --attn-guard-products | FileCheck %s

// CHECK-LABEL: @masked
// CHECK: %[[SUM:.*]] = tile.walk
// CHECK: tile.redo unless_finite %[[SUM]]
func.func @masked(%x: memref<?x64xf32>, %out: memref<?x64xf32>, %n: index) {
  %zero = arith.constant 0.0 : f32
  %c64 = arith.constant 64 : index
  kernel.sweep rows(%q < %n) columns(%t < %n) depth(%d < %c64) width(%e < %c64) {
    %a = kernel.load %x[%q, %d] : memref<?x64xf32>
    %b = kernel.load %x[%t, %d] : memref<?x64xf32>
    %v = kernel.load %x[%t, %e] : memref<?x64xf32>
    %keep = arith.cmpi sle, %t, %q : index
    %zeros = tile.init 0.0 along %e
    %sum = tile.walk(%zeros) {
    ^bb0(%before: f32):
      tile.skip unless %keep
      %s = tile.contract %a, %b over %d : f32, f32 -> f32
      %kept = arith.select %keep, %s, %zero : f32
      %weights = tile.stage %kept
      %after = tile.contract %weights, %v into %before where %keep : f32, f32 -> f32
      tile.yield %after
    } merge {
    ^bb0(%own: f32, %other: f32):
      %both = arith.addf %own, %other : f32
      tile.yield %both
    }
    kernel.store %sum, %out[%q, %e] : memref<?x64xf32>
  }
  return
}

// Here every value counts, so a NaN in the sum is right.
// CHECK-LABEL: @unmasked
// CHECK-NOT: tile.redo
func.func @unmasked(%x: memref<?x64xf32>, %out: memref<?x64xf32>, %n: index) {
  %zero = arith.constant 0.0 : f32
  %c64 = arith.constant 64 : index
  kernel.sweep rows(%q < %n) columns(%t < %n) depth(%d < %c64) width(%e < %c64) {
    %a = kernel.load %x[%q, %d] : memref<?x64xf32>
    %b = kernel.load %x[%t, %d] : memref<?x64xf32>
    %v = kernel.load %x[%t, %e] : memref<?x64xf32>
    %keep = arith.cmpi sle, %t, %q : index
    %zeros = tile.init 0.0 along %e
    %sum = tile.walk(%zeros) {
    ^bb0(%before: f32):
      %s = tile.contract %a, %b over %d : f32, f32 -> f32
      %kept = arith.select %keep, %s, %zero : f32
      %weights = tile.stage %kept
      %after = tile.contract %weights, %v into %before : f32, f32 -> f32
      tile.yield %after
    } merge {
    ^bb0(%own: f32, %other: f32):
      %both = arith.addf %own, %other : f32
      tile.yield %both
    }
    kernel.store %sum, %out[%q, %e] : memref<?x64xf32>
  }
  return
}
