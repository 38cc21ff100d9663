// RUN: attn-opt %s --split-input-file --attn-cpu-block-products --cse --verify-diagnostics | FileCheck %s

// Eleven rows are a block of six and one of five, each a micro-kernel. The sums
// start from the first step's products, and the epilogue gets them in lanes.
// CHECK-LABEL: @unequal_blocks
// CHECK: cpu.micro_kernel
// CHECK: memref.alloca() : memref<96xf32>
// CHECK: arith.mulf
// CHECK: scf.for %{{.*}} = %c0{{.*}} to %c62{{.*}} step %c2
// CHECK: linalg.matmul {{.*}} memref<6x2xf32, {{.*}} memref<2x16xf32, {{.*}} memref<6x16xf32
// CHECK: linalg.matmul {{.*}} memref<6x1xf32
// CHECK: linalg.copy {cpu.lanes = 16 : i64, cpu.steps = 6 : i64
// CHECK: cpu.micro_kernel
// CHECK: linalg.matmul {{.*}} memref<5x2xf32
// CHECK: linalg.copy {cpu.lanes = 16 : i64, cpu.steps = 5 : i64
func.func @unequal_blocks(%a: memref<11x64xf32>, %b: memref<64x16xf32>, %c: memref<16x11xf32>) {
  %m = arith.constant 11 : index
  %n = arith.constant 16 : index
  %k = arith.constant 64 : index
  cpu.contract [%m, %n, %k] f32 to f32 block [6, 16] unroll 4 usual_k 64 rhs %b : memref<64x16xf32> lhs {
  ^bb0(%first: index, %count: index):
    %rows = memref.subview %a[%first, 0] [%count, 64] [1, 1]
        : memref<11x64xf32> to memref<?x64xf32, strided<[64, 1], offset: ?>>
    cpu.yield_lhs %rows : memref<?x64xf32, strided<[64, 1], offset: ?>>
  } epilogue {
  ^bb0(%first: index, %count: index, %lanes: index, %sums: memref<?xf32>):
    %from = memref.reinterpret_cast %sums to offset: [0], sizes: [%lanes, %count], strides: [1, %lanes]
        : memref<?xf32> to memref<?x?xf32, strided<[1, ?]>>
    %to = memref.subview %c[0, %first] [%lanes, %count] [1, 1]
        : memref<16x11xf32> to memref<?x?xf32, strided<[11, 1], offset: ?>>
    linalg.copy ins(%from : memref<?x?xf32, strided<[1, ?]>>) outs(%to : memref<?x?xf32, strided<[11, 1], offset: ?>>)
  }
  return
}

// -----

// Pairs start from zeros. Each trip prefetches a little, and few columns get
// blocks of their own.
// CHECK-LABEL: @pairs
// CHECK: arith.cmpi sgt, %arg1, %c16
// CHECK: scf.for %{{.*}} to %arg0 step %c8
// CHECK: linalg.fill {{.*}} memref<8x32xf32>
// CHECK: scf.for
// CHECK-NEXT: cpu.prefetch [256] in 2
// CHECK: cpu.pair_dot
// CHECK: } else {
// CHECK: scf.for %{{.*}} to %arg0 step %c16
// CHECK: linalg.fill {{.*}} memref<16x16xf32>
func.func @pairs(%m: index, %n: index, %k: index, %a: memref<?x?xf32>, %b: memref<?x32xf32>,
                 %queue: memref<?xindex>, %next: memref<index>) {
  cpu.contract [%m, %n, %k] bf16 to f32 block [8, 32] tail [16, 16] unroll 4 usual_k 48
      prefetch [100, 256] of %queue at %next : memref<?xindex>, memref<index> rhs %b : memref<?x32xf32> lhs {
  ^bb0(%first: index, %count: index):
    cpu.yield_lhs %a : memref<?x?xf32>
  } epilogue {
  ^bb0(%first: index, %count: index, %lanes: index, %sums: memref<?xf32>):
  }
  return
}

// -----

func.func @unknown_type(%n: index, %a: memref<?x?xi32>) {
  // expected-error @+1 {{has no micro-kernel for 'i8' to 'i32'}}
  cpu.contract [%n, %n, %n] i8 to i32 block [6, 16] unroll 4 usual_k 0 rhs %a : memref<?x?xi32> lhs {
  ^bb0(%first: index, %count: index):
    cpu.yield_lhs %a : memref<?x?xi32>
  } epilogue {
  ^bb0(%first: index, %count: index, %lanes: index, %sums: memref<?xi32>):
  }
  return
}

// -----

func.func @not_packed(%n: index, %a: memref<?x?xbf16>) {
  // expected-error @+1 {{needs operands that are stored as 'f32'}}
  cpu.contract [%n, %n, %n] bf16 to f32 block [6, 16] unroll 4 usual_k 0 rhs %a : memref<?x?xbf16> lhs {
  ^bb0(%first: index, %count: index):
    cpu.yield_lhs %a : memref<?x?xbf16>
  } epilogue {
  ^bb0(%first: index, %count: index, %lanes: index, %sums: memref<?xf32>):
  }
  return
}
