// RUN: attn-opt %s --attn-expand-accesses | FileCheck %s --implicit-check-not=kernel.

// CHECK-LABEL: @guarded
// CHECK: %[[X:.*]] = scf.if %arg2 -> (f32)
// CHECK-NEXT: memref.load %arg0[%arg1]
// CHECK: scf.if %arg2 {
// CHECK-NEXT: memref.store %[[X]], %arg0[%arg1]
// CHECK: %[[OLD:.*]] = memref.load
// CHECK-NEXT: arith.addf %[[OLD]], %[[X]]
// CHECK: %[[PASSED:.*]] = arith.xori %arg2, %true
// CHECK-NEXT: cf.assert %[[PASSED]], "a bad index"
func.func @guarded(%m: memref<?xf32>, %i: index, %guard: i1) {
  %x = kernel.load %m[%i] if %guard : memref<?xf32>
  kernel.store %x, %m[%i] if %guard : memref<?xf32>
  kernel.scatter_add %x, %m[%i] : memref<?xf32>
  kernel.check %guard, "a bad index"
  return
}
