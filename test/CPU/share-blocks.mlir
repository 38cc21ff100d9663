// RUN: attn-opt %s --attn-cpu-share-blocks | FileCheck %s

// The number of tasks follows the workers. The tile program is left as it is.
// CHECK-LABEL: @walk
// CHECK: kernel.workers
// CHECK: kernel.launch
// CHECK:   scf.for
// CHECK:     cpu.block {{.*}} next
// CHECK-NEXT:  kernel.sweep
// CHECK:         tile.walk
// CHECK:     } schedule {
// CHECK-NEXT: }
func.func @walk(%x: memref<?x64xf32>, %out: memref<?x64xf32>, %n: index) {
  %zero = arith.constant 0.0 : f32
  %c64 = arith.constant 64 : index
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
    kernel.store %sum, %out[%q, %e] : memref<?x64xf32>
  }
  return
}

// Tasks that might add to one element get a copy of the target each, which is
// cleared before and summed after.
// CHECK-LABEL: @scatter
// CHECK: %[[COPIES:.*]] = memref.alloc(%{{.*}}) : memref<?x10xf32>
// CHECK: kernel.launch
// CHECK:   linalg.fill
// CHECK: kernel.launch
// CHECK:   kernel.scatter_add %{{.*}}, %[[COPIES]][%{{.*}}, %{{.*}}]
// CHECK: kernel.launch
// CHECK:   arith.addf
func.func @scatter(%term: f32, %ids: memref<?xindex>, %sums: memref<10xf32>, %n: index) {
  kernel.loop batch(%t < %n) attributes {tiles = {lanes = 8, tasks = 16}} {
    %id = kernel.load %ids[%t] : memref<?xindex>
    kernel.scatter_add %term, %sums[%id] : memref<10xf32>
  }
  return
}
