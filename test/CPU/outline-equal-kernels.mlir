// RUN: attn-opt %s --attn-cpu-outline-equal-kernels | FileCheck %s
// RUN: attn-opt %s --attn-cpu-choose-tiles --attn-cpu-outline-equal-kernels --attn-cpu-share-blocks \
// RUN:   --attn-plan-workspace --attn-cpu-outline-tasks | FileCheck %s --check-prefix=TASKS

// CHECK: func.func private @f.shared0(%[[N:.*]]: index, %[[FROM:.*]]: memref<?xf32>, %[[TO:.*]]: memref<?xf32> {kernel.temporary})
// CHECK: %[[SHAPED:.*]] = memref.reinterpret_cast %[[TO]] {{.*}} sizes: [%[[N]]]
// CHECK: kernel.load %[[FROM]]
// CHECK: kernel.store %{{.*}}, %[[SHAPED]]

// The third kernel differs, and stays.
// CHECK: func.func @f(%[[X:.*]]: memref<?xf32>, %[[Y:.*]]: memref<?xf32>, %[[OUT:.*]]: memref<?xf32>, %[[SIZE:.*]]: index)
// CHECK: %[[A:.*]] = memref.alloc
// CHECK: %[[B:.*]] = memref.alloc
// CHECK-NEXT: call @f.shared0(%[[SIZE]], %[[X]], %[[A]])
// CHECK-NEXT: call @f.shared0(%[[SIZE]], %[[Y]], %[[B]])
// CHECK-NEXT: kernel.loop

// TASKS: llvm.func internal @f.shared0.run(%{{.*}}: !llvm.ptr, %{{.*}}: i64, %{{.*}}: i64, %{{.*}}: i64)
// TASKS: llvm.func @f.run(
// TASKS-COUNT-2: llvm.call @f.shared0.run(
func.func @f(%x: memref<?xf32>, %y: memref<?xf32>, %out: memref<?xf32>, %n: index) {
  %a = memref.alloc(%n) : memref<?xf32>
  %b = memref.alloc(%n) : memref<?xf32>
  kernel.loop batch(%i < %n) {
    %element = kernel.load %x[%i] : memref<?xf32>
    %square = arith.mulf %element, %element : f32
    kernel.store %square, %a[%i] : memref<?xf32>
  }
  kernel.loop batch(%i < %n) {
    %element = kernel.load %y[%i] : memref<?xf32>
    %square = arith.mulf %element, %element : f32
    kernel.store %square, %b[%i] : memref<?xf32>
  }
  kernel.loop batch(%i < %n) {
    %left = kernel.load %a[%i] : memref<?xf32>
    %right = kernel.load %b[%i] : memref<?xf32>
    %sum = arith.addf %left, %right : f32
    kernel.store %sum, %out[%i] : memref<?xf32>
  }
  return
}
