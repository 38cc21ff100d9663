// RUN: attn-opt %s --split-input-file --attn-cpu-update-panels --cse --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=cpu.block --implicit-check-not=cpu.update

// Only a mixed patch evaluates the predicate, and only values that may not be
// finite take the product that selects each term.
// CHECK-LABEL: @lanes_along_rows
// CHECK: linalg.transpose
// CHECK: cpu.contract {{.*}} f32 to f32 block [6, 16]
// CHECK: scf.if %arg3
// CHECK-NOT: arith.cmpi sle
// CHECK: } else {
// CHECK:   arith.cmpi sle
// CHECK: scf.if %arg4
// CHECK:   cpu.contract
// CHECK: } else {
// CHECK:   %[[PRODUCT:.*]] = arith.mulf
// CHECK:   arith.select %{{.*}}, %{{.*}}, %[[PRODUCT]]
func.func @lanes_along_rows(%x: memref<?x64xf32>, %out: memref<?x64xf32>, %n: index, %full: i1, %finite: i1) {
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
        kernel.store %sum, %out[%q, %e] : memref<?x64xf32>
      }
    } schedule {
      %states = memref.alloc(%n) : memref<?xf32>
      cpu.prepare_tile [%c0, %n] sibling %c0 full %full
      cpu.prepare_panel [%c0, %c16] sibling %c0
      cpu.update rows [%c0, %c16] columns [%c0, %n] of [%c0, %n] sibling %c0 full %full
          finite %finite states %states
    }
  }
  return
}

// -----

// With few rows, the products read their columns where they lie.
// CHECK-LABEL: @lanes_along_memory
// CHECK-NOT: cpu.contract
// CHECK: cpu.unrolled_dims
// CHECK: kernel.load %arg0
// CHECK: arith.mulf
// CHECK-NOT: cpu.contract
func.func @lanes_along_memory(%x: memref<?x64xf32>, %out: memref<?x64xf32>, %n: index, %full: i1, %finite: i1) {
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
    } schedule {
      %states = memref.alloc(%n) : memref<?xf32>
      cpu.prepare_tile [%c0, %n] sibling %c0 full %full
      cpu.update rows [%c0, %c16] columns [%c0, %n] of [%c0, %n] sibling %c0 full %full
          finite %finite states %states
    }
  }
  return
}

// -----

func.func @unscheduled(%x: memref<?x64xf32>, %out: memref<?x64xf32>, %n: index) {
  %zero = arith.constant 0.0 : f32
  %c64 = arith.constant 64 : index
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  kernel.launch %c1 {
  ^bb0(%task: index, %worker: index):
    // expected-error @+1 {{has no schedule; run attn-cpu-walk-tiles first}}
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
