// RUN: attn-opt %s --attn-cpu-flatten-addresses --canonicalize | FileCheck %s

// Keys and values that are read in place get a start for each column, to which
// the feature is added last. The rows are packed once, so their load stays.
// CHECK-LABEL: @few_rows
// CHECK: kernel.sweep rows(%[[Q:.*]] < %{{.*}}) columns(%[[T:.*]] < %{{.*}}) depth(%[[D:.*]] < %{{.*}}) width
// CHECK: kernel.load %arg0[%[[Q]], %[[D]]]
// CHECK: %[[START:.*]] = arith.muli %[[T]], %c64
// CHECK: %[[ADDRESS:.*]] = arith.addi %[[START]], %[[D]]
// CHECK: kernel.load %{{.*}}[%[[ADDRESS]]]
func.func @few_rows(%x: memref<?x64xf32>, %out: memref<?x64xf32>, %n: index) {
  %zero = arith.constant 0.0 : f32
  %c64 = arith.constant 64 : index
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  kernel.launch %c1 {
  ^bb0(%task: index, %worker: index):
    cpu.block batch %c0 siblings %c1 rows [%c0, %n] of %c64 columns [%c0, %n] part %c0 {
      kernel.sweep rows(%q < %n) columns(%t < %n) depth(%d < %c64) width(%e < %c64)
          attributes {tiles = {lanes = 8, accumulators = 12, panel = 4, columns = 64, trim = 16,
            block_bytes = 65536, chunk = 2048}} {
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
    } schedule {}
  }
  return
}
