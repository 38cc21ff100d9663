// RUN: attn-opt %s --attn-cpu-prefetch | FileCheck %s

// Addresses are listed ahead of each step that packs: the next tile's, and on
// top of those the next panel's.
// CHECK-LABEL: @packed
// CHECK: cpu.queue [256] from 224 of
// CHECK: memref.extract_aligned_pointer_as_index
// CHECK: linalg.generic {{.*}} outs({{.*}}xindex
// CHECK: cpu.prepare_tile
// CHECK: linalg.generic {{.*}} outs({{.*}}xindex
// CHECK: cpu.prepare_panel
func.func @packed(%x: memref<?x64xf32>, %out: memref<?x64xf32>, %n: index, %full: i1, %finite: i1) {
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

// Keys and values that are read in place share a ring with an entry for each column.
// CHECK-LABEL: @in_place
// CHECK: cpu.queue [256, 256] from 64 of
// CHECK: linalg.generic {{.*}} outs({{.*}}xindex
// CHECK: cpu.prepare_tile
func.func @in_place(%x: memref<?x64xf32>, %out: memref<?x64xf32>, %n: index, %full: i1, %finite: i1) {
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
