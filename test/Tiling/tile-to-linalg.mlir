// RUN: attn-opt %s --split-input-file --attn-skip-dead-tiles --attn-tile \
// RUN:   | attn-opt --split-input-file --attn-tile-to-linalg="rows=8 columns=16" --canonicalize --cse | FileCheck %s

// CHECK-LABEL: @attention
// CHECK: scf.forall
// CHECK:   memref.subview %arg0
// CHECK:   scf.for {{.*}} step %c16 iter_args
// CHECK:     %[[LIVE:.*]] = arith.cmpi sle
// CHECK:     scf.if %[[LIVE]]
// CHECK:       %[[S:.*]] = linalg.matmul
// CHECK:       linalg.generic {{.*}} ins(%[[S]] :
// CHECK:       linalg.reduce { arith.maxnumf }
// CHECK:       math.exp2
// CHECK:       %[[FINITE:.*]] = math.isfinite
// CHECK:       scf.if %[[FINITE]]
// CHECK-NEXT:    linalg.matmul
// CHECK:   kernel.store
func.func @attention(%qs: memref<?x4xf32>, %ks: memref<?x4xf32>, %out: memref<?x4xf32>, %T: index) {
  %D = arith.constant 4 : index
  kernel.sweep rows(%q < %T) columns(%t < %T) depth(%d < %D) width(%e < %D) {
    %a = kernel.load %qs[%q, %d] : memref<?x4xf32>
    %b = kernel.load %ks[%t, %d] : memref<?x4xf32>
    %v = kernel.load %ks[%t, %e] : memref<?x4xf32>
    %s = kernel.dot %a, %b over %d
    %keep = arith.cmpi sle, %t, %q : index
    %weighted, %max, %total = kernel.accumulate softmax %s if %keep values %v
    %o = arith.divf %weighted, %total : f32
    kernel.store %o, %out[%q, %e] : memref<?x4xf32>
  }
  return
}

// -----

// An operand that is computed is staged by an op of its own.
// CHECK-LABEL: @widened
// CHECK: %[[ROWS:.*]] = linalg.generic
// CHECK:   arith.extf
// CHECK: linalg.matmul {{.*}} ins(%[[ROWS]],
func.func @widened(%x: memref<?x4xbf16>, %w: memref<?x4xf32>, %out: memref<?x?xf32>, %T: index) {
  %D = arith.constant 4 : index
  kernel.sweep rows(%i < %T) columns(%j < %T) depth(%d < %D) {
    %narrow = kernel.load %x[%i, %d] : memref<?x4xbf16>
    %a = arith.extf %narrow : bf16 to f32
    %b = kernel.load %w[%j, %d] : memref<?x4xf32>
    %s = kernel.dot %a, %b over %d
    kernel.store %s, %out[%i, %j] : memref<?x?xf32>
  }
  return
}

// -----

// Points that may add to one element do not run side by side.
// CHECK-LABEL: @scatter
// CHECK-NOT: scf.forall
// CHECK: scf.for
// CHECK:   kernel.scatter_add
func.func @scatter(%x: memref<?xf32>, %ids: memref<?xindex>, %sums: memref<?xf32>, %T: index) {
  kernel.loop batch(%t < %T) {
    %term = kernel.load %x[%t] : memref<?xf32>
    %id = kernel.load %ids[%t] : memref<?xindex>
    kernel.scatter_add %term, %sums[%id] : memref<?xf32>
  }
  return
}
