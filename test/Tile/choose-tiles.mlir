// RUN: attn-opt %s --attn-cpu-choose-tiles=cpu=haswell | FileCheck %s --check-prefixes=CHECK,CPU
// RUN: attn-opt %s --attn-gpu-choose-tiles | FileCheck %s --check-prefixes=CHECK,GPU

// Each back end records its sizes, and asks for parts where states can be merged.
// CHECK-LABEL: @row_sums
// CPU: kernel.sweep {{.*}}tiles = {{.*}}lanes = 8
// GPU: kernel.sweep {{.*}}tiles = {{.*}}team = {{.*}}warps =
// CHECK: tile.walk(%{{.*}}) parts %
func.func @row_sums(%x: memref<?x?xf32>, %out: memref<?xf32>, %n: index) {
  kernel.sweep rows(%q < %n) columns(%t < %n) {
    %zero = tile.init 0.0
    %sum = tile.walk(%zero) {
    ^bb0(%before: f32):
      %s = kernel.load %x[%q, %t] : memref<?x?xf32>
      %after = tile.reduce addf %s into %before
      tile.yield %after
    } merge {
    ^bb0(%own: f32, %other: f32):
      %both = arith.addf %own, %other : f32
      tile.yield %both
    }
    kernel.store %sum, %out[%q] : memref<?xf32>
  }
  return
}

// CHECK-LABEL: @copy
// CHECK: kernel.sweep {{.*}}tiles =
// CHECK-NOT: parts
func.func @copy(%x: memref<?x?xf32>, %out: memref<?x?xf32>, %n: index) {
  kernel.sweep rows(%q < %n) columns(%t < %n) {
    tile.walk() {
      %s = kernel.load %x[%q, %t] : memref<?x?xf32>
      kernel.store %s, %out[%q, %t] : memref<?x?xf32>
      tile.yield
    }
  }
  return
}
