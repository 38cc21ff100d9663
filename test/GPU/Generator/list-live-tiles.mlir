// RUN: attn-opt %s --attn-gpu-list-live-tiles | FileCheck %s

// CHECK-LABEL: @masked
// CHECK: %[[LIST:.*]] = memref.alloc(%{{.*}}) : memref<?xi32>
// CHECK: gpu.launch
// CHECK:   nvvm.vote.sync
// CHECK:   memref.store %{{.*}}, %[[LIST]]
// CHECK: kernel.sweep
// CHECK:   simt.tile_list %[[LIST]]
func.func @masked(%x: memref<?x64xbf16> {kernel.aligned}, %out: memref<?x64xf32>, %n: index)
    attributes {kernel.precision = 1} {
  %zero = arith.constant 0.0 : f32
  %c64 = arith.constant 64 : index
  kernel.sweep rows(%q < %n) columns(%t < %n) depth(%d < %c64) width(%e < %c64)
      attributes {tiles = {warps = 4, residents = 1, rows = 64, columns = 64, depth = 64, width = 64,
        stages = 2, row_stages = 1}} {
    %a16 = kernel.load %x[%q, %d] : memref<?x64xbf16>
    %a = arith.extf %a16 : bf16 to f32
    %b16 = kernel.load %x[%t, %d] : memref<?x64xbf16>
    %b = arith.extf %b16 : bf16 to f32
    %v16 = kernel.load %x[%t, %e] : memref<?x64xbf16>
    %v = arith.extf %v16 : bf16 to f32
    %keep = arith.cmpi sle, %t, %q : index
    %zeros = tile.init 0.0 along %e
    %sum = tile.walk(%zeros) {
    ^bb0(%before: f32):
      tile.skip unless %keep
      %s = tile.contract %a, %b over %d : bf16, bf16 -> f32
      %kept = arith.select %keep, %s, %zero : f32
      %weights = tile.stage %kept
      %after = tile.contract %weights, %v into %before where %keep : f32, bf16 -> f32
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

// CHECK-LABEL: @unmasked
// CHECK-NOT: {{gpu.launch|simt.tile_list}}
func.func @unmasked(%x: memref<?x64xbf16> {kernel.aligned}, %out: memref<?x64xf32>, %n: index)
    attributes {kernel.precision = 1} {
  %zero = arith.constant 0.0 : f32
  %c64 = arith.constant 64 : index
  kernel.sweep rows(%q < %n) columns(%t < %n) depth(%d < %c64) width(%e < %c64)
      attributes {tiles = {warps = 4, residents = 1, rows = 64, columns = 64, depth = 64, width = 64,
        stages = 2, row_stages = 1}} {
    %a16 = kernel.load %x[%q, %d] : memref<?x64xbf16>
    %a = arith.extf %a16 : bf16 to f32
    %b16 = kernel.load %x[%t, %d] : memref<?x64xbf16>
    %b = arith.extf %b16 : bf16 to f32
    %v16 = kernel.load %x[%t, %e] : memref<?x64xbf16>
    %v = arith.extf %v16 : bf16 to f32
    %keep = arith.cmpi sle, %t, %q : index
    %zeros = tile.init 0.0 along %e
    %sum = tile.walk(%zeros) {
    ^bb0(%before: f32):
      %s = tile.contract %a, %b over %d : bf16, bf16 -> f32
      %kept = arith.select %keep, %s, %zero : f32
      %weights = tile.stage %kept
      %after = tile.contract %weights, %v into %before where %keep : f32, bf16 -> f32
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
