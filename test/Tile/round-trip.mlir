// RUN: attn-opt %s | attn-opt | FileCheck %s

// CHECK-LABEL: @every_op
func.func @every_op(%x: memref<?x?xf32>, %out: memref<?x?xf32>, %n: index, %scale: f32) {
  kernel.sweep rows(%q < %n) columns(%t < %n) depth(%d < %n) width(%e < %n) {
    %a = kernel.load %x[%q, %d] : memref<?x?xf32>
    %b = kernel.load %x[%t, %d] : memref<?x?xf32>
    %v = kernel.load %x[%t, %e] : memref<?x?xf32>
    %keep = arith.cmpi sle, %t, %q : index
    // CHECK: tile.expect %{{.*}} = 1.000000e+00
    tile.expect %scale = 1.0
    %lowest = tile.init 0xFF800000
    // CHECK: tile.init 0.000000e+00 along %
    %zeros = tile.init 0.0 along %e
    // CHECK: tile.walk(%{{.*}}, %{{.*}}) parts %
    %max, %sum = tile.walk(%lowest, %zeros) parts %n {
    ^bb0(%m: f32, %o: f32):
      // CHECK: tile.skip unless %{{.*}} unfilled %{{.*}} products %
      tile.skip unless %keep unfilled %keep products %keep
      // CHECK: tile.contract %{{.*}}, %{{.*}} over %{{.*}} : bf16, bf16 -> f32
      %s = tile.contract %a, %b over %d : bf16, bf16 -> f32
      // CHECK: %[[SCORES:.*]] = tile.stage
      %scores = tile.stage %s
      // CHECK: %[[MAX:.*]] = tile.reduce maxnumf %[[SCORES]] into %
      %m1 = tile.reduce maxnumf %scores into %m
      // CHECK: tile.contract %[[SCORES]], %{{.*}} into %{{.*}} times %[[MAX]] where %{{.*}} : f32, f32 -> f32
      %o1 = tile.contract %scores, %v into %o times %m1 where %keep : f32, f32 -> f32
      tile.yield %m1, %o1
    // CHECK: } merge {
    } merge {
    ^bb0(%m: f32, %o: f32, %m2: f32, %o2: f32):
      tile.yield %m, %o2
    }
    // CHECK: tile.redo unless_finite %
    tile.redo unless_finite %sum
    kernel.store %sum, %out[%q, %e] : memref<?x?xf32>
  }
  kernel.sweep rows(%q < %n) parts(%p < %n) {
    %zero = tile.init 0.0
    %part = kernel.load %x[%p, %q] : memref<?x?xf32>
    // CHECK: tile.merge(%{{.*}}) into(%{{.*}})
    %total = tile.merge(%part) into(%zero) {
    ^bb0(%own: f32, %other: f32):
      %both = arith.addf %own, %other : f32
      tile.yield %both
    }
    kernel.store %total, %out[%q, %q] : memref<?x?xf32>
  }
  return
}
