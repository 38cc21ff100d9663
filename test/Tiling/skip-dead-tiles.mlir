// RUN: attn-opt %s --attn-skip-dead-tiles | FileCheck %s

// CHECK-LABEL: @masked
// CHECK: %[[KEEP:.*]] = arith.cmpi sle
// CHECK: tile.skip unless %[[KEEP]]{{$}}
func.func @masked(%x: f32, %n: index) {
  kernel.sweep rows(%q < %n) columns(%t < %n) {
    %keep = arith.cmpi sle, %t, %q : index
    %sum:3 = kernel.accumulate sum %x if %keep
  }
  return
}

// No tile could be known to be full by a test of its products.
// CHECK-LABEL: @tested
// CHECK: %[[KEEP:.*]] = arith.cmpi sle
// CHECK: tile.skip unless %[[KEEP]]{{$}}
func.func @tested(%x: f32, %n: index) {
  kernel.sweep rows(%q < %n) columns(%t < %n) depth(%d < %n) {
    %s = kernel.dot %x, %x over %d
    %large = arith.cmpf ogt, %s, %x : f32
    %keep = arith.cmpi sle, %t, %q : index
    %both = arith.andi %large, %keep : i1
    %sum:3 = kernel.accumulate sum %s if %both
  }
  return
}

// A row whose maximum is near the fill needs the filled tiles after all.
// CHECK-LABEL: @filled
// CHECK: %[[KEEP:.*]] = arith.cmpi sle
// CHECK: %{{.*}}, %[[MAX:.*]], %{{.*}} = kernel.accumulate
// CHECK: arith.subf %{{.*}}, %[[MAX]]
// CHECK: tile.redo if
// CHECK: tile.skip unfilled %[[KEEP]]
func.func @filled(%x: f32, %n: index) {
  %fill = arith.constant -1.0e9 : f32
  kernel.sweep rows(%q < %n) columns(%t < %n) {
    %keep = arith.cmpi sle, %t, %q : index
    %score = arith.select %keep, %x, %fill : f32
    %sum:3 = kernel.accumulate softmax %score
  }
  return
}

// A mild fill has a weight.
// CHECK-LABEL: @mildly_filled
// CHECK-NOT: tile.
func.func @mildly_filled(%x: f32, %n: index) {
  %fill = arith.constant -5.0 : f32
  kernel.sweep rows(%q < %n) columns(%t < %n) {
    %keep = arith.cmpi sle, %t, %q : index
    %score = arith.select %keep, %x, %fill : f32
    %sum:3 = kernel.accumulate softmax %score
  }
  return
}

// Every element is stored, but only some need a product.
// CHECK-LABEL: @stored
// CHECK: %[[KEEP:.*]] = arith.cmpi sle
// CHECK: tile.skip products %[[KEEP]]
func.func @stored(%x: f32, %out: memref<?x?xf32>, %n: index) {
  kernel.sweep rows(%q < %n) columns(%t < %n) depth(%d < %n) {
    %keep = arith.cmpi sle, %t, %q : index
    %s = kernel.dot %x, %x over %d
    %kept = arith.select %keep, %s, %x : f32
    kernel.store %kept, %out[%q, %t] : memref<?x?xf32>
  }
  return
}
