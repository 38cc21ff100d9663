// RUN: attn-opt %s --split-input-file --attn-cpu-outline-micro-kernels --verify-diagnostics | FileCheck %s

// Constants move in, a buffer is one pointer, and equal bodies share a function.
// CHECK-LABEL: llvm.func internal fastcc @equal.kernel0(%{{.*}}: i64, %{{.*}}: !llvm.ptr)
// CHECK: arith.constant dense<0.0
// CHECK-NOT: llvm.func
// CHECK: func.func @equal
// CHECK-COUNT-2: llvm.call fastcc @equal.kernel0
func.func @equal(%x: memref<?xf32>, %y: memref<?xf32>, %i: index, %j: index) {
  %zeros = arith.constant dense<0.0> : vector<8xf32>
  cpu.micro_kernel {
    %at = arith.muli %i, %i : index
    vector.store %zeros, %x[%at] : memref<?xf32>, vector<8xf32>
  }
  cpu.micro_kernel {
    %at = arith.muli %j, %j : index
    vector.store %zeros, %y[%at] : memref<?xf32>, vector<8xf32>
  }
  return
}

// -----

// Stack memory goes by value, and comes back if it is written. If the caller has
// no use for it, it moves in.
// CHECK-LABEL: @stack.kernel0(%{{.*}}: vector<8xf32>, %{{.*}}: f32) -> !llvm.struct<(f32)>
// CHECK: memref.alloca() : memref<4xf32>
// CHECK: func.func @stack
// CHECK: %[[RESULTS:.*]] = llvm.call
// CHECK: %[[TOTAL:.*]] = llvm.extractvalue %[[RESULTS]][0]
// CHECK: memref.store %[[TOTAL]]
func.func @stack(%i: index, %x: f32) -> f32 {
  %tile = memref.alloca() : memref<8xf32>
  %total = memref.alloca() : memref<f32>
  %private = memref.alloca() : memref<4xf32>
  %c0 = arith.constant 0 : index
  memref.store %x, %tile[%i] : memref<8xf32>
  cpu.micro_kernel {
    %element = memref.load %tile[%c0] : memref<8xf32>
    memref.store %element, %total[] : memref<f32>
    memref.store %element, %private[%c0] : memref<4xf32>
  }
  %result = memref.load %total[] : memref<f32>
  return %result : f32
}

// -----

// The caller takes a tensor apart.
// CHECK-LABEL: @strides.kernel0(%{{.*}}: i64, %{{.*}}: !llvm.ptr)
// CHECK: func.func @strides
// CHECK: memref.extract_strided_metadata
func.func @strides(%x: memref<?x?xf32>, %y: memref<?xindex>) {
  cpu.micro_kernel {
    %parts:6 = memref.extract_strided_metadata %x : memref<?x?xf32> -> memref<f32>, index, index, index, index, index
    memref.store %parts#4, %y[%parts#4] : memref<?xindex>
  }
  return
}

// -----

func.func @not_flat(%x: memref<?x?xf32>, %i: index, %value: f32) {
  // expected-error @+1 {{uses a buffer that is not flat}}
  cpu.micro_kernel {
    memref.store %value, %x[%i, %i] : memref<?x?xf32>
  }
  return
}
