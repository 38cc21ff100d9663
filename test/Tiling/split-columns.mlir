// RUN: attn-opt %s --attn-split-columns | FileCheck %s

// A task with all of the columns stores results, and one with a part its state.
// The second sweep has the walk's own merge, and skips the same parts.
// CHECK-LABEL: @split
// CHECK: %[[STATES:.*]] = memref.alloc(%{{.*}}, %arg2) : memref<?x?x64xf32>
// CHECK: kernel.sweep {{.*}} parts(%part < %arg3)
// CHECK:   tile.walk(%{{[0-9]+}}) {
// CHECK:   scf.if
// CHECK-NEXT: kernel.store %{{.*}}, %arg1[
// CHECK-NEXT: } else {
// CHECK-NEXT: kernel.store %{{.*}}, %[[STATES]][%part,
// CHECK: kernel.sweep {{.*}} parts(%part <
// CHECK-NOT: tile.contract
// CHECK:   %[[PART:.*]] = kernel.load %[[STATES]][%part,
// CHECK:   %[[SUM:.*]] = tile.merge(%[[PART]])
// CHECK:     arith.addf
// CHECK:   tile.skip unless
// CHECK:   kernel.store %[[SUM]], %arg1[
func.func @split(%x: memref<?x64xf32>, %out: memref<?x64xf32>, %n: index, %parts: index) {
  %zero = arith.constant 0.0 : f32
  %c64 = arith.constant 64 : index
  kernel.sweep rows(%q < %n) columns(%t < %n) depth(%d < %c64) width(%e < %c64) {
    %a = kernel.load %x[%q, %d] : memref<?x64xf32>
    %b = kernel.load %x[%t, %d] : memref<?x64xf32>
    %v = kernel.load %x[%t, %e] : memref<?x64xf32>
    %keep = arith.cmpi sle, %t, %q : index
    %zeros = tile.init 0.0 along %e
    %sum = tile.walk(%zeros) parts %parts {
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

// CHECK-LABEL: @one_part
// CHECK-NOT: {{parts|tile.merge}}
func.func @one_part(%x: memref<?x64xf32>, %out: memref<?x64xf32>, %n: index) {
  %zero = arith.constant 0.0 : f32
  %c64 = arith.constant 64 : index
  %c1 = arith.constant 1 : index
  kernel.sweep rows(%q < %n) columns(%t < %n) depth(%d < %c64) width(%e < %c64) {
    %a = kernel.load %x[%q, %d] : memref<?x64xf32>
    %b = kernel.load %x[%t, %d] : memref<?x64xf32>
    %v = kernel.load %x[%t, %e] : memref<?x64xf32>
    %keep = arith.cmpi sle, %t, %q : index
    %zeros = tile.init 0.0 along %e
    %sum = tile.walk(%zeros) parts %c1 {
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
