// RUN: attn-opt %s --attn-cpu-walk-tiles --cse | FileCheck %s

// Tiles are classified for the block, and their parts for each panel. A panel
// whose sum is not finite goes round again.
// CHECK-LABEL: @masked
// CHECK: } schedule {
// CHECK: scf.while
// CHECK:   linalg.fill
// CHECK:   cpu.for_live {{.*}} step 96 {
// CHECK:     cpu.classify{{.*}} scans 1
// CHECK:   } do {
// CHECK:     scf.for
// CHECK:       cpu.for_live {{.*}} step 6 joined {
// CHECK:         cpu.classify{{.*}} scans 2
// CHECK:       } do {
// CHECK-NEXT:  ^bb0(%{{.*}}: index, %{{.*}}: index, %[[FULL:.*]]: i1):
// CHECK:         cpu.prepare_tile
// CHECK:         cpu.prepare_panel
// CHECK:         cpu.update {{.*}} full %[[FULL]] finite %
// CHECK:   kernel.store %{{.*}}, %arg1
func.func @masked(%x: memref<?x64xf32>, %out: memref<?x64xf32>, %n: index) {
  %zero = arith.constant 0.0 : f32
  %c64 = arith.constant 64 : index
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  kernel.launch %c1 {
  ^bb0(%task: index, %worker: index):
    cpu.block batch %c0 siblings %c1 rows [%c0, %n] of %c64 columns [%c0, %n] part %c0 {
      kernel.sweep rows(%q < %n) columns(%t < %n) depth(%d < %c64) width(%e < %c64)
          attributes {tiles = {lanes = 8, accumulators = 12, row_lanes = 1, panel = 16, group = 6, steps = 4,
            columns = 96, trim = 6, whole_depth = 640, depth_block = 256, block_bytes = 65536,
            chunk = 3072}} {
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
        tile.redo unless_finite %sum
        kernel.store %sum, %out[%q, %e] : memref<?x64xf32>
      }
    } schedule {}
  }
  return
}

// With nothing to skip or to redo, each tile is full and is met once.
// CHECK-LABEL: @unmasked
// CHECK: } schedule {
// CHECK-NOT: {{scf.while|joined}}
// CHECK: cpu.update {{.*}} full %true{{[_0-9]*}} states
func.func @unmasked(%x: memref<?x64xf32>, %out: memref<?x64xf32>, %n: index) {
  %zero = arith.constant 0.0 : f32
  %c64 = arith.constant 64 : index
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  kernel.launch %c1 {
  ^bb0(%task: index, %worker: index):
    cpu.block batch %c0 siblings %c1 rows [%c0, %n] of %c64 columns [%c0, %n] part %c0 {
      kernel.sweep rows(%q < %n) columns(%t < %n) depth(%d < %c64) width(%e < %c64)
          attributes {tiles = {lanes = 8, accumulators = 12, row_lanes = 1, panel = 16, group = 6, steps = 4,
            columns = 96, trim = 6, whole_depth = 640, depth_block = 256, block_bytes = 65536,
            chunk = 3072}} {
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
    } schedule {}
  }
  return
}
