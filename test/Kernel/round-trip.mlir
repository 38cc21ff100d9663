// RUN: attn-opt %s | attn-opt | FileCheck %s
// RUN: attn-opt %s --mlir-print-op-generic | attn-opt | FileCheck %s

// CHECK-LABEL: @sweep
func.func @sweep(%x: memref<?x?xf32>, %n: index, %keep: i1) {
  // CHECK: kernel.sweep batch(%[[B:[^ ]*]] < %arg1) rows(%[[R:[^ ]*]] < %arg1, %[[Q:[^ ]*]] < %arg1)
  // CHECK-SAME: columns(%[[T:[^ ]*]] < %arg1) depth(%[[D:[^ ]*]] < %arg1) width(%[[E:[^ ]*]] < %arg1)
  // CHECK-SAME: attributes {few_rows = 4 : i64}
  kernel.sweep batch(%b < %n) rows(%r < %n, %q < %n) columns(%t < %n) depth(%d < %n)
      width(%e < %n) attributes {few_rows = 4} {
    // CHECK: %[[ROW:.*]] = kernel.load %arg0[%[[Q]], %[[D]]] : memref<?x?xf32>
    %row = kernel.load %x[%q, %d] : memref<?x?xf32>
    // CHECK: %[[COLUMN:.*]] = kernel.load %arg0[%[[T]], %[[D]]] if %arg2 :
    %column = kernel.load %x[%t, %d] if %keep : memref<?x?xf32>
    %value = kernel.load %x[%t, %e] : memref<?x?xf32>
    // CHECK: %[[S:.*]] = kernel.dot %[[ROW]], %[[COLUMN]] over %[[D]]
    %s = kernel.dot %row, %column over %d
    // CHECK: kernel.accumulate softmax %[[S]] if %arg2 times %[[S]] values %
    %weighted, %max, %total = kernel.accumulate softmax %s if %keep times %s values %value
    // CHECK: kernel.store %weighted, %arg0[%[[Q]], %[[E]]] if %arg2 :
    kernel.store %weighted, %x[%q, %e] if %keep : memref<?x?xf32>
  }
  return
}

// CHECK-LABEL: @loops
func.func @loops(%n: index, %term: i64, %failed: i1) {
  // CHECK: kernel.loop batch(%{{.*}} < %arg0) columns(%{{.*}} < %arg0) attributes {ordered}
  kernel.loop batch(%b < %n) columns(%t < %n) attributes {ordered} {
    // CHECK: kernel.scan max %arg1 reverse exclusive : i64
    %running = kernel.scan max %term reverse exclusive : i64
  }
  // CHECK: kernel.loop {
  kernel.loop {
    // CHECK: kernel.check %arg2, "no good"
    kernel.check %failed, "no good"
  }
  return
}

// CHECK-LABEL: @plan
func.func @plan() {
  // CHECK: %[[WORKERS:.*]] = kernel.workers
  %workers = kernel.workers
  // CHECK: kernel.workspace %[[WORKERS]] : memref<?xi8>
  %bytes = kernel.workspace %workers : memref<?xi8>
  // CHECK: kernel.launch %[[WORKERS]] {
  kernel.launch %workers {
  ^bb0(%task: index, %worker: index):
    // CHECK: kernel.survey %arg0, %arg1
    kernel.survey %task, %worker
  }
  return
}
