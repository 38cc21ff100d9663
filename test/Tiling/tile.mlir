// RUN: attn-opt %s --attn-tile --cse | FileCheck %s --implicit-check-not=kernel.dot --implicit-check-not=kernel.accumulate

// Rows are read ahead of the walk and columns inside it. The total and the sum
// shrink by the same factor when the maximum grows.
// CHECK-LABEL: @softmax
// CHECK: kernel.load %arg0
// CHECK: %max, %total, %sum = tile.walk
// CHECK:   kernel.load %arg1
// CHECK:   tile.contract {{.*}} over {{.*}} : bf16, f32 -> f32
// CHECK:   tile.reduce maxnumf %scores
// CHECK:   %[[SHRINK:.*]] = math.exp2
// CHECK:   %[[WEIGHT:.*]] = math.exp2
// CHECK:   tile.reduce addf %[[WEIGHT]] into %{{.*}} times %[[SHRINK]]
// CHECK:   tile.contract %weights, {{.*}} times %[[SHRINK]] where
// CHECK: } merge {
// CHECK:   arith.maximumf
// CHECK: arith.divf %sum, %total
func.func @softmax(%qs: memref<?x?xbf16>, %ks: memref<?x?xf32>, %out: memref<?x?xf32>, %n: index) {
  kernel.sweep rows(%q < %n) columns(%t < %n) depth(%d < %n) width(%e < %n) {
    %narrow = kernel.load %qs[%q, %d] : memref<?x?xbf16>
    %a = arith.extf %narrow : bf16 to f32
    %b = kernel.load %ks[%t, %d] : memref<?x?xf32>
    %v = kernel.load %ks[%t, %e] : memref<?x?xf32>
    %s = kernel.dot %a, %b over %d
    %weighted, %max, %total = kernel.accumulate softmax %s values %v
    %o = arith.divf %weighted, %total : f32
    kernel.store %o, %out[%q, %e] : memref<?x?xf32>
  }
  return
}

// A column that is left out counts as the identity.
// CHECK-LABEL: @maximum
// CHECK: %[[LOWEST:.*]] = arith.constant 0xFF800000
// CHECK: %[[TERM:.*]] = arith.select %{{.*}}, %{{.*}}, %[[LOWEST]]
// CHECK: tile.reduce maximumf %[[TERM]]
func.func @maximum(%x: f32, %out: memref<?xf32>, %n: index) {
  kernel.sweep rows(%q < %n) columns(%t < %n) {
    %keep = arith.cmpi sle, %t, %q : index
    %weighted, %max, %total = kernel.accumulate max %x if %keep
    kernel.store %max, %out[%q] : memref<?xf32>
  }
  return
}

// Sums along both sides of the matrix are states of one walk, with one tile of weights.
// CHECK-LABEL: @both_ways
// CHECK: tile.init 0.000000e+00 along %{{[a-z0-9]+$}}
// CHECK: tile.init 0.000000e+00 along %{{.*}} transposed
// CHECK: tile.walk
// CHECK-COUNT-2: tile.contract %weights,
// CHECK-NOT: tile.walk
func.func @both_ways(%x: memref<?x?xf32>, %out: memref<?x?xf32>, %n: index) {
  kernel.sweep rows(%q < %n) columns(%t < %n) width(%e < %n, %f < %n) {
    %w = kernel.load %x[%q, %t] : memref<?x?xf32>
    %ofColumn = kernel.load %x[%t, %e] : memref<?x?xf32>
    %ofRow = kernel.load %x[%q, %f] : memref<?x?xf32>
    %rows:3 = kernel.accumulate sum %w values %ofColumn
    %columns:3 = kernel.accumulate sum %w values %ofRow transposed
    kernel.store %rows#0, %out[%q, %e] : memref<?x?xf32>
    kernel.store %columns#0, %out[%t, %f] : memref<?x?xf32>
  }
  return
}

// With no sum there are no states, and the stores are in the walk.
// CHECK-LABEL: @projection
// CHECK: tile.walk() {
// CHECK:   kernel.store
// CHECK-NEXT: tile.yield
func.func @projection(%x: f32, %out: memref<?x?xf32>, %n: index) {
  kernel.sweep rows(%q < %n) columns(%t < %n) depth(%d < %n) {
    %s = kernel.dot %x, %x over %d
    kernel.store %s, %out[%q, %t] : memref<?x?xf32>
  }
  return
}
