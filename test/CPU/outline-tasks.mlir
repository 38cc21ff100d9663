// RUN: attn-opt %s --attn-cpu-outline-tasks | FileCheck %s
// RUN: attn-opt %s --attn-cpu-outline-tasks --attn-cpu-to-llvm \
// RUN:   | FileCheck %s --check-prefix=LLVM --implicit-check-not='{{arith|scf|memref|unrealized|bf16}}'

// CHECK: module attributes {kernel.checks = ["too many"]}

// Launches after a check run only if it passed.
// CHECK-LABEL: llvm.func @f.run(%arg0: !llvm.ptr)
// CHECK-NOT: scf.if
// CHECK: llvm.mlir.addressof @f.task0
// CHECK: scf.if
// CHECK: llvm.mlir.addressof @f.task1
// A launch that differs only in its tensors and sizes has the same task.
// CHECK: llvm.mlir.addressof @f.task1

// CHECK-LABEL: llvm.func internal @f.task0(%arg0: !llvm.ptr, %arg1: i64, %arg2: i64)
// The entry does the arithmetic on sizes, unless that might divide by zero.
// CHECK-NOT: arith.muli
// CHECK: arith.divui
// CHECK: llvm.atomicrmw max
// CHECK-LABEL: llvm.func internal @f.task1
// CHECK-NOT: @f.task2
// CHECK-LABEL: llvm.func @f.workspace_bytes(%arg0: !llvm.ptr) -> i64
// CHECK: arith.muli

// A stride may be negative, so addresses promise nothing.
// LLVM-LABEL: llvm.func internal @f.task1
// LLVM-NOT: getelementptr inbounds
// LLVM: llvm.store {{.*}} : i16
func.func @f(%x: memref<?xbf16, strided<[?]>>, %y: memref<?xbf16, strided<[?]>>, %n: index) {
  %bytes = arith.muli %n, %n : index
  %ratio = arith.divui %bytes, %n : index
  %workspace = kernel.workspace %bytes : memref<?xi8>
  kernel.launch %n {
  ^bb0(%task: index, %worker: index):
    %failed = arith.cmpi sgt, %task, %ratio : index
    kernel.check %failed, "too many"
  }
  kernel.launch %n {
  ^bb0(%task: index, %worker: index):
    %value = memref.load %x[%worker] : memref<?xbf16, strided<[?]>>
    memref.store %value, %x[%task] : memref<?xbf16, strided<[?]>>
  }
  kernel.launch %bytes {
  ^bb0(%task: index, %worker: index):
    %value = memref.load %y[%worker] : memref<?xbf16, strided<[?]>>
    memref.store %value, %y[%task] : memref<?xbf16, strided<[?]>>
  }
  return
}
