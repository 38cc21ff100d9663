// RUN: attn-opt %s --attn-plan-workspace --canonicalize | FileCheck %s --implicit-check-not=memref.alloc

// The third temporary takes the first one's place; the second overlaps both.
// CHECK-LABEL: @temporaries_share_memory
// CHECK-DAG: memref.view %{{.*}}[%c0][] : memref<?xi8> to memref<10xf32>
// CHECK-DAG: memref.view %{{.*}}[%c0][] : memref<?xi8> to memref<30xf32>
// CHECK-DAG: memref.view %{{.*}}[%c128][] : memref<?xi8> to memref<20xf32>
func.func @temporaries_share_memory(%n: index) {
  %first = memref.alloc() : memref<10xf32>
  %second = memref.alloc() : memref<20xf32>
  %third = memref.alloc() : memref<30xf32>
  kernel.launch %n {
  ^bb0(%task: index, %worker: index):
    %x = kernel.load %first[%task] : memref<10xf32>
    kernel.store %x, %second[%task] : memref<20xf32>
  }
  kernel.launch %n {
  ^bb0(%task: index, %worker: index):
    %x = kernel.load %second[%task] : memref<20xf32>
    kernel.store %x, %third[%task] : memref<30xf32>
  }
  return
}

// CHECK-LABEL: @each_worker_has_its_own_pages
// CHECK: %[[WORKERS:.*]] = kernel.workers
// CHECK: %[[BYTES:.*]] = arith.muli %[[WORKERS]], %c4096
// CHECK: kernel.workspace %[[BYTES]]
// CHECK: ^bb0(%{{.*}}: index, %[[WORKER:.*]]: index):
// CHECK: %[[OFFSET:.*]] = arith.muli %[[WORKER]], %c4096
// CHECK: memref.view %{{.*}}[%[[OFFSET]]]
func.func @each_worker_has_its_own_pages(%n: index, %x: f32) {
  kernel.launch %n {
  ^bb0(%task: index, %worker: index):
    %scratch = memref.alloc() : memref<100xf32>
    kernel.store %x, %scratch[%task] : memref<100xf32>
  }
  return
}
