// RUN: attn-opt %s --attn-plan-workspace=alignment=256 --canonicalize | FileCheck %s

// A launch that has a temporary's address keeps it alive, so %a and %b cannot
// share memory. Taking an address does not, so %c can have %a's.
// CHECK:     %[[ALL:.*]] = kernel.workspace %c512
// CHECK-DAG: memref.view %[[ALL]][%c0][] {{.*}} to memref<1xf32>
// CHECK-DAG: memref.view %[[ALL]][%c256][] {{.*}} to memref<2xf32>
// CHECK-DAG: memref.view %[[ALL]][%c0][] {{.*}} to memref<3xf32>
func.func @addresses(%out: memref<index>, %n: index) {
  %c1 = arith.constant 1 : index
  %a = memref.alloc() : memref<1xf32>
  %b = memref.alloc() : memref<2xf32>
  %c = memref.alloc() : memref<3xf32>
  %pa = memref.extract_aligned_pointer_as_index %a : memref<1xf32> -> index
  %pb = memref.extract_aligned_pointer_as_index %b : memref<2xf32> -> index
  %pc = memref.extract_aligned_pointer_as_index %c : memref<3xf32> -> index
  gpu.launch blocks(%x, %y, %z) in (%gx = %n, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    memref.store %pa, %out[] : memref<index>
    gpu.terminator
  }
  %many = arith.cmpi sgt, %n, %c1 : index
  scf.if %many {
    gpu.launch blocks(%x, %y, %z) in (%gx = %n, %gy = %c1, %gz = %c1)
               threads(%t, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
      %both = arith.addi %pa, %pb : index
      memref.store %both, %out[] : memref<index>
      gpu.terminator
    }
  }
  gpu.launch blocks(%x, %y, %z) in (%gx = %n, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    memref.store %pc, %out[] : memref<index>
    gpu.terminator
  }
  return
}
