// RUN: attn-opt %s --attn-gpu-schedule --cse | FileCheck %s --implicit-check-not=kernel.sweep

// All warps fetch the listed tiles ahead, and then multiply.
// CHECK-LABEL: @lockstep
// CHECK: gpu.launch
// CHECK:   memref.load %arg3
// CHECK:   scf.for
// CHECK:     nvvm.cp.async.wait.group
// CHECK:     gpu.barrier
// CHECK:     simt.fetch
// CHECK:     linalg.matmul {{.*}}#simt.shared{{.*}}#simt.shared
// CHECK:     arith.truncf
// CHECK:     linalg.matmul {{.*}}bf16, #layout{{.*}}#simt.shared
// CHECK:   simt.store
func.func @lockstep(%x: memref<?x64xbf16> {kernel.aligned}, %out: memref<?x64xf32>, %n: index, %list: memref<?xi32>)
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
    simt.tile_list %list : memref<?xi32>
    kernel.store %sum, %out[%q, %e] : memref<?x64xf32>
  }
  return
}

// One warpgroup copies. In the others, a tile's weights are found while the
// product of the tile before is still running.
// CHECK-LABEL: @producer
// CHECK: nvvm.setmaxregister decrease 40
// CHECK: simt.copy_box
// CHECK: nvvm.setmaxregister increase
// CHECK: simt.wait 1 for
// CHECK: arith.cmpi sle
// CHECK: simt.wait 0 for
func.func @producer(%x: memref<?x64xbf16> {kernel.aligned}, %out: memref<?x64xf32>, %n: index)
    attributes {kernel.precision = 1} {
  %zero = arith.constant 0.0 : f32
  %c64 = arith.constant 64 : index
  kernel.sweep rows(%q < %n) columns(%t < %n) depth(%d < %c64) width(%e < %c64)
      attributes {tiles = {warps = 8, residents = 1, rows = 128, columns = 64, depth = 64, width = 64,
        stages = 4, row_stages = 1, wgmma = 1, producer = 40, overlap = 1}} {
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
