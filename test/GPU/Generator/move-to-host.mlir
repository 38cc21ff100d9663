// RUN: attn-opt %s --attn-gpu-move-to-host | FileCheck %s

// A division by a number that the host knows becomes a product and a shift.
// CHECK-LABEL: @shared_arithmetic
// CHECK: arith.muli %arg0, %arg0
// CHECK: math.ctlz
// CHECK: gpu.launch
// CHECK-NOT: arith.divui
// CHECK: arith.muli
// CHECK-NEXT: arith.shrui
// CHECK: memref.store
func.func @shared_arithmetic(%n: i32, %out: memref<i32>, %one: index) {
  gpu.launch blocks(%x, %y, %z) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%tx, %ty, %tz) in (%bx = %one, %by = %one, %bz = %one) {
    %square = arith.muli %n, %n : i32
    %block = arith.index_cast %x : index to i32
    %head = arith.divui %block, %square : i32
    memref.store %head, %out[] : memref<i32>
    gpu.terminator
  }
  return
}
