// RUN: attn-opt %s --attn-gpu-pack-operands | FileCheck %s

// Keys in f32 are cut into three pieces ahead of the sweep, which adds them up.
// CHECK-LABEL: @in_f32
// CHECK-COUNT-3: memref.alloc{{.*}} : memref<?x64xbf16>
// CHECK: kernel.loop {{.*}}kernel.packs
// CHECK-COUNT-3: kernel.store {{.*}}xbf16>
// CHECK: kernel.sweep
// CHECK: arith.addf {{.*}} {kernel.pieces}
// CHECK: %[[KEY:.*]] = arith.addf {{.*}} {kernel.pieces}
// CHECK-NEXT: tile.contract %{{.*}}, %[[KEY]] over
func.func @in_f32(%x: memref<?x64xf32> {kernel.aligned}, %out: memref<?x64xf32>, %n: index)
    attributes {kernel.precision = 3} {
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

// CHECK-LABEL: @in_bf16
// CHECK-NOT: memref.alloc
func.func @in_bf16(%x: memref<?x64xbf16> {kernel.aligned}, %out: memref<?x64xf32>, %n: index)
    attributes {kernel.precision = 1} {
  %zero = arith.constant 0.0 : f32
  %c64 = arith.constant 64 : index
  kernel.sweep rows(%q < %n) columns(%t < %n) depth(%d < %c64) width(%e < %c64) {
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
